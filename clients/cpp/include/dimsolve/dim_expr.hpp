// DimExpr: an integer expression over named sizes.
#pragma once

#include <charconv>
#include <cstdint>
#include <dimsolve/detail/notation.hpp>
#include <functional>
#include <optional>
#include <ostream>
#include <string>
#include <type_traits>
#include <utility>

namespace dimsolve {

// A value that holds its own spelling. Nothing is simplified here, so nothing can overflow.
class DimExpr {
 public:
  DimExpr() : DimExpr(0) {}

  template <typename Integer, std::enable_if_t<std::is_integral_v<Integer> && !std::is_same_v<Integer, bool> &&
                                                   !std::is_same_v<Integer, char>,
                                               int> = 0>
  DimExpr(Integer value) : DimExpr(Parse(std::to_string(value))) {}

  // A symbol, whatever its name holds. Explicit, so that "a + b" is never taken for a name by accident.
  explicit DimExpr(const std::string& name) : text_(detail::Quoted(name)), binding_(kAtom) {}

  // An expression in the notation, such as "(h + 1) // 2". The service checks it when it is used.
  static DimExpr Parse(std::string text) {
    if (detail::IsQuotedName(text)) return DimExpr(text.substr(1, text.size() - 2));
    if (detail::IsPlainName(text)) return {std::move(text), kAtom};
    const Binding binding = !detail::IsInteger(text) ? kUnknown : text.front() == '-' ? kSum : kAtom;
    return {std::move(text), binding};
  }

  const std::string& str() const { return text_; }

  // The integer, if the expression is a literal that fits.
  std::optional<std::int64_t> value() const {
    std::int64_t number = 0;
    const char* end = text_.data() + text_.size();
    const auto read = std::from_chars(text_.data(), end, number);
    return read.ec == std::errc() && read.ptr == end ? std::optional(number) : std::nullopt;
  }

  // The name, if the expression is one symbol.
  std::optional<std::string> name() const {
    if (detail::IsQuotedName(text_)) return text_.substr(1, text_.size() - 2);
    return detail::IsPlainName(text_) ? std::optional(text_) : std::nullopt;
  }

  // The spelling, made safe to stand beside a comparison or between commas.
  std::string operand() const { return Operand(kSum); }

  friend DimExpr operator+(DimExpr lhs, const DimExpr& rhs) { return std::move(lhs += rhs); }
  friend DimExpr operator-(DimExpr lhs, const DimExpr& rhs) { return std::move(lhs -= rhs); }
  friend DimExpr operator*(DimExpr lhs, const DimExpr& rhs) { return std::move(lhs *= rhs); }
  // `/` and `%` round towards zero, as they do on C++ integers. FloorDiv and FloorMod round down.
  friend DimExpr operator/(const DimExpr& lhs, const DimExpr& rhs) { return Call("truncdiv", lhs, rhs); }
  friend DimExpr operator%(const DimExpr& lhs, const DimExpr& rhs) { return Call("truncmod", lhs, rhs); }
  DimExpr operator-() const { return {"-" + Operand(kAtom), kSum}; }

  DimExpr& operator+=(const DimExpr& rhs) { return Append(" + ", rhs.Operand(kSum), kSum); }
  DimExpr& operator-=(const DimExpr& rhs) { return Append(" - ", rhs.Operand(kQuotient), kSum); }
  DimExpr& operator*=(const DimExpr& rhs) { return Append("*", rhs.Operand(kProduct), kProduct); }
  DimExpr& operator/=(const DimExpr& rhs) { return *this = *this / rhs; }
  DimExpr& operator%=(const DimExpr& rhs) { return *this = *this % rhs; }

  // These compare spellings, for containers. ConstraintsManager::IsEqual compares values.
  friend bool operator==(const DimExpr& lhs, const DimExpr& rhs) { return lhs.text_ == rhs.text_; }
  friend bool operator!=(const DimExpr& lhs, const DimExpr& rhs) { return lhs.text_ != rhs.text_; }

  friend std::ostream& operator<<(std::ostream& out, const DimExpr& expr) { return out << expr.text_; }

  friend DimExpr FloorDiv(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr FloorMod(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr CeilDiv(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr Min(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr Max(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr Broadcast(const DimExpr& lhs, const DimExpr& rhs);
  friend DimExpr Abs(const DimExpr& expr);

 private:
  // How tightly the outermost operator binds. Sums and products stay flat, because nesting is limited.
  enum Binding { kUnknown, kSum, kQuotient, kProduct, kAtom };

  DimExpr(std::string text, Binding binding) : text_(std::move(text)), binding_(binding) {}

  std::string Operand(Binding needed) const { return binding_ >= needed ? text_ : detail::Parenthesized(text_); }

  DimExpr& Append(const char* symbol, const std::string& rhs, Binding binding) {
    if (binding_ < binding) text_ = detail::Parenthesized(text_);
    text_.append(symbol).append(rhs);
    binding_ = binding;
    return *this;
  }

  static DimExpr Quotient(const DimExpr& lhs, const char* symbol, const DimExpr& rhs) {
    return {lhs.Operand(kProduct) + symbol + rhs.Operand(kAtom), kQuotient};
  }

  static DimExpr Call(const std::string& function, const DimExpr& lhs, const DimExpr& rhs) {
    return {function + "(" + lhs.operand() + ", " + rhs.operand() + ")", kAtom};
  }

  // A call of an associative function. Folding many sizes gives one flat call, not a deep one.
  static DimExpr Fold(const std::string& function, const DimExpr& lhs, const DimExpr& rhs) {
    const auto arguments = [opening = function + "("](const DimExpr& expr) {
      const bool same_call = expr.binding_ == kAtom && expr.text_.compare(0, opening.size(), opening) == 0;
      return same_call ? expr.text_.substr(opening.size(), expr.text_.size() - opening.size() - 1) : expr.operand();
    };
    return {function + "(" + arguments(lhs) + ", " + arguments(rhs) + ")", kAtom};
  }

  std::string text_;
  Binding binding_;
};

inline DimExpr FloorDiv(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Quotient(lhs, " // ", rhs); }
inline DimExpr FloorMod(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Quotient(lhs, " % ", rhs); }
inline DimExpr CeilDiv(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Call("ceildiv", lhs, rhs); }
inline DimExpr Min(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Fold("min", lhs, rhs); }
inline DimExpr Max(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Fold("max", lhs, rhs); }
inline DimExpr Broadcast(const DimExpr& lhs, const DimExpr& rhs) { return DimExpr::Fold("broadcast", lhs, rhs); }
inline DimExpr Abs(const DimExpr& expr) { return {"abs(" + expr.operand() + ")", DimExpr::kAtom}; }

}  // namespace dimsolve

template <>
struct std::hash<dimsolve::DimExpr> {
  std::size_t operator()(const dimsolve::DimExpr& expr) const noexcept { return std::hash<std::string>{}(expr.str()); }
};
