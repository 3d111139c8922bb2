// Telling, with no parser, that a `declare` is the first that a context hears of its symbol.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dimsolve/detail/op_kinds.hpp>
#include <optional>
#include <string>
#include <unordered_set>

namespace dimsolve::detail {

// Every word in the ops so far. A plain name that is not among them is in no fact and no answer.
class Words {
 public:
  explicit Words(std::optional<std::int64_t> default_min) : default_min_(default_min) {}

  void Add(const std::string& text) {
    // An escape, or a letter of another script, may hide a word or spell one in another way.
    if (std::any_of(text.begin(), text.end(), [](char c) { return c == '\\' || (c & 0x80); })) has_all_ = false;
    for (auto end = text.begin(); has_all_ && end != text.end();) {
      const auto start = std::find_if(end, text.end(), StartsWord);
      end = std::find_if_not(start, text.end(), ContinuesWord);
      seen_.emplace(start, end);
    }
  }

  // Whether the op only gives a new symbol a range of several values, which is accepted with nothing to report.
  bool IsFirstDeclaration(const Json& op) const {
    if (!has_all_ || !IsOneOf(op, "declare") || !IsNewName(Field(op, "name"))) return false;
    if (op.size() != 2 + op.count("min") + op.count("max") + op.count("label")) return false;
    const Json low = op.value("min", OrNull(default_min_)), high = Field(op, "max");
    if (!IsLimit(low) || !IsLimit(high) || !IsLabel(Field(op, "label"))) return false;
    return low.is_null() || high.is_null() || Exact(low) < Exact(high);
  }

 private:
  static bool StartsWord(char c) { return c == '_' || ('a' <= c && c <= 'z') || ('A' <= c && c <= 'Z'); }
  static bool ContinuesWord(char c) { return StartsWord(c) || ('0' <= c && c <= '9'); }
  static bool IsLimit(const Json& end) { return end.is_null() || (end.is_number_integer() && Fits(end)); }
  static bool IsLabel(const Json& label) { return label.is_null() || label.is_string(); }

  bool IsNewName(const Json& name) const {
    if (!name.is_string()) return false;
    const auto& text = name.get_ref<const std::string&>();
    return StartsWord(text[0]) && std::all_of(text.begin(), text.end(), ContinuesWord) && !seen_.count(text);
  }

  std::optional<std::int64_t> default_min_;
  std::unordered_set<std::string> seen_;
  bool has_all_ = true;
};

}  // namespace dimsolve::detail
