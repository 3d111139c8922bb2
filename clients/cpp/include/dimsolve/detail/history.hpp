// The ops that rebuild an unstored context.
#pragma once

#include <algorithm>
#include <dimsolve/detail/op_kinds.hpp>
#include <string>
#include <vector>

namespace dimsolve::detail {

// An accepted fact or scope op.
struct Change {
  Json op;
  bool verified;
};

// What a restore undid is dropped, so catching up costs only what the context holds.
class History {
 public:
  const std::vector<Change>& changes() const { return changes_; }

  void Append(const Change& change) {
    if (!IsScopeOp(change.op)) return changes_.push_back(change);
    const auto& name = change.op.at("name").get_ref<const std::string&>();
    if (IsOneOf(change.op, "checkpoint")) {
      checkpoints_.push_back({name, changes_.size()});
      return changes_.push_back(change);
    }
    if (!UnwindTo(name, checkpoints_)) throw ServiceError("the service accepted an unknown checkpoint: " + name);
    const std::size_t position = checkpoints_.back().position;
    if (IsOneOf(change.op, "restore")) return changes_.resize(position + 1);
    checkpoints_.pop_back();
    if (position + 1 == changes_.size()) return changes_.pop_back();
    changes_.push_back(change);
  }

  // Whether these are all scope ops that the service is sure to accept. Any doubt is left to it, for its error.
  bool CanApplyAlone(const std::vector<Json>& ops) const {
    if (!std::all_of(ops.begin(), ops.end(), IsPlainScopeOp)) return false;
    std::vector<Checkpoint> open = checkpoints_;
    for (const Json& op : ops) {
      const auto& name = op.at("name").get_ref<const std::string&>();
      if (IsOneOf(op, "checkpoint")) open.push_back({name, 0});
      if (!UnwindTo(name, open)) return false;
      if (IsOneOf(op, "release")) open.pop_back();
    }
    return true;
  }

 private:
  static constexpr std::size_t kLongestPlainName = 200;

  struct Checkpoint {
    std::string name;
    std::size_t position;  // in `changes_`
  };

  static bool IsPlainScopeOp(const Json& op) {
    if (!IsScopeOp(op) || op.size() != 2 || !Field(op, "name").is_string()) return false;
    const auto& name = op.at("name").get_ref<const std::string&>();
    const auto is_printable = [](char c) { return ' ' <= c && c <= '~'; };
    return !name.empty() && name.size() <= kLongestPlainName && std::all_of(name.begin(), name.end(), is_printable);
  }

  // Drops the checkpoints after the latest of this name. False if there is none.
  static bool UnwindTo(const std::string& name, std::vector<Checkpoint>& open) {
    while (!open.empty() && open.back().name != name) open.pop_back();
    return !open.empty();
  }

  std::vector<Change> changes_;
  std::vector<Checkpoint> checkpoints_;
};

}  // namespace dimsolve::detail
