// The answers that still hold. The rule is that of solver/dimsolve/client/memory.py: change both together.
#pragma once

#include <cstdint>
#include <dimsolve/detail/op_kinds.hpp>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace dimsolve::detail {

class Memory {
 public:
  explicit Memory(std::optional<std::int64_t> default_min) : default_min_(default_min) {}

  const Json* Recall(const Json& op) const {
    const std::string key = Dump(op);
    for (const Answers* answers : {&now_->proofs->answers, now_->of_models.get(), &now_->of_state}) {
      if (const auto found = answers->find(key); found != answers->end()) return &found->second;
    }
    return nullptr;
  }

  // Take note of an op that the service has applied.
  void Note(const Json& op, const Json& result) {
    if (IsQuestion(op)) return Keep(op, result);
    if (IsScopeOp(op)) return NoteScope(op);
    if (IsConflict(op, result)) return;
    auto next = std::make_shared<State>();
    if (OnlyNarrows(op) && Field(result, "verified") != false) {
      next->proofs = now_->proofs;
      next->proof_count = now_->proof_count;
      if (Field(result, "implied") == true) next->of_models = now_->of_models;
    }
    now_ = std::move(next);
  }

 private:
  using Answers = std::unordered_map<std::string, Json>;
  static constexpr std::size_t kCapacity = 100'000;

  struct Proofs {
    Answers answers;
    std::vector<std::string> keys;  // oldest first
  };

  // What is known between two facts. A checkpoint holds on to it, so a restore brings its answers back.
  struct State {
    std::shared_ptr<Proofs> proofs = std::make_shared<Proofs>();       // shared with the states that narrow this one
    std::size_t proof_count = 0;                                       // how many of them hold here
    std::shared_ptr<Answers> of_models = std::make_shared<Answers>();  // shared across implied facts
    Answers of_state;
  };

  void Keep(const Json& op, const Json& result) {
    if (Field(result, "verified") == false || Field(result, "reason") == "deadline") return;
    // A later fact can contradict `given`, empty a loop, settle `requires`, or change a reason or the part at fault.
    const bool plain = Field(op, "given").empty() && Field(op, "loops").empty() && Field(op, "explain") != true &&
                       Field(result, "requires").empty() && Field(result, "at").is_null();
    const Json& verdict = Field(result, "verdict");
    const bool constant = IsOneOf(op, "resolve") && !Field(result, "value").is_null();
    if (plain && (verdict == "always" || verdict == "never" || constant)) {
      if (Store(now_->proofs->answers, op, result)) now_->proofs->keys.push_back(Dump(op));
      now_->proof_count = now_->proofs->keys.size();
    } else if (plain && (verdict == "sometimes" || Field(result, "exact") == true)) {
      Store(*now_->of_models, op, result);
    } else {
      Store(now_->of_state, op, result);
    }
  }

  static bool Store(Answers& answers, const Json& op, const Json& result) {
    return answers.size() < kCapacity && answers.emplace(Dump(op), result).second;
  }

  bool OnlyNarrows(const Json& op) const {
    if (!IsOneOf(op, "declare")) {
      return IsOneOf(op, "assume", "add_equal", "add_gt_one", "add_broadcastable", "add_range", "tensor", "alias",
                     "broadcast_shapes", "reshape");
    }
    if (!default_min_ || !op.contains("min")) return true;
    return Fits(op.at("min")) && Exact(op.at("min")) >= *default_min_;
  }

  void NoteScope(const Json& op) {
    const Json& name = op.at("name");
    if (IsOneOf(op, "checkpoint")) return checkpoints_.push_back({name, now_});
    while (!checkpoints_.empty() && checkpoints_.back().first != name) checkpoints_.pop_back();
    if (checkpoints_.empty()) {
      now_ = std::make_shared<State>();
    } else if (IsOneOf(op, "release")) {
      checkpoints_.pop_back();
    } else {
      now_ = checkpoints_.back().second;
      for (auto& keys = now_->proofs->keys; keys.size() > now_->proof_count; keys.pop_back()) {
        now_->proofs->answers.erase(keys.back());
      }
    }
  }

  std::optional<std::int64_t> default_min_;
  std::shared_ptr<State> now_ = std::make_shared<State>();
  std::vector<std::pair<Json, std::shared_ptr<State>>> checkpoints_;
};

}  // namespace dimsolve::detail
