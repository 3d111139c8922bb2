// Claim: a statement about sizes, to assume or to check.
#pragma once

#include <dimsolve/dim_expr.hpp>
#include <ostream>
#include <string>
#include <utility>

namespace dimsolve {

// Text in the notation, or built from DimExprs: `Eq(n % 8, 0) && n <= 512`.
// It has no conversion to or from bool, so `if (a < b)` and `Check(a == b)` do not compile.
class Claim {
 public:
  Claim(std::string text) : text_(std::move(text)) {}
  Claim(const char* text) : text_(text) {}

  const std::string& str() const { return text_; }

  friend Claim operator&&(const Claim& lhs, const Claim& rhs) { return Join(lhs, kAnd, rhs); }
  friend Claim operator||(const Claim& lhs, const Claim& rhs) { return Join(lhs, kOr, rhs); }
  Claim operator!() const { return "not " + detail::Parenthesized(text_); }

  friend std::ostream& operator<<(std::ostream& out, const Claim& claim) { return out << claim.text_; }

 private:
  enum Joiner { kOther, kAnd, kOr };

  // A run of one joiner stays flat, because nesting is limited.
  static Claim Join(const Claim& lhs, Joiner joiner, const Claim& rhs) {
    const auto part = [&](const Claim& side) {
      return side.joiner_ == joiner ? side.text_ : detail::Parenthesized(side.text_);
    };
    Claim joined = part(lhs) + (joiner == kAnd ? " and " : " or ") + part(rhs);
    joined.joiner_ = joiner;
    return joined;
  }

  std::string text_;
  Joiner joiner_ = kOther;
};

inline Claim Eq(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " == " + rhs.operand(); }
inline Claim Ne(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " != " + rhs.operand(); }
inline Claim operator<(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " < " + rhs.operand(); }
inline Claim operator<=(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " <= " + rhs.operand(); }
inline Claim operator>(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " > " + rhs.operand(); }
inline Claim operator>=(const DimExpr& lhs, const DimExpr& rhs) { return lhs.operand() + " >= " + rhs.operand(); }

inline Claim Broadcastable(const DimExpr& lhs, const DimExpr& rhs) {
  return "broadcastable(" + lhs.operand() + ", " + rhs.operand() + ")";
}

inline DimExpr Select(const Claim& condition, const DimExpr& then, const DimExpr& otherwise) {
  return DimExpr::Parse("select(" + detail::Parenthesized(condition.str()) + ", " + then.operand() + ", " +
                        otherwise.operand() + ")");
}

}  // namespace dimsolve
