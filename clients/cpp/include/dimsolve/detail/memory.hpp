// The answers that still hold. The rule is that of solver/dimsolve/client/memory.py: change both together.
#pragma once

#include <cstddef>
#include <cstdint>
#include <dimsolve/detail/op_kinds.hpp>
#include <dimsolve/detail/words.hpp>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

namespace dimsolve::detail {

class Memory {
 public:
  // For a context that is empty, and whose every change is noted here.
  explicit Memory(std::optional<std::int64_t> default_min) : default_min_(default_min), words_(default_min) {}

  const Json* Recall(const Json& op) const {
    const std::string key = Dump(op);
    for (const Answers* answers : {&now_->proofs->answers, now_->of_models.get(), &now_->of_state}) {
      if (const auto found = answers->find(key); found != answers->end()) return found->second.get();
    }
    return nullptr;
  }

  // The result of a fact that was stated here before, or that declares a new symbol. `Note` applies it.
  const Json* Foresee(const Json& op) const {
    static const Json kAccepted = {{"ok", true}, {"implied", false}, {"substitutions", Json::array()}};
    if (const auto found = now_->facts.find(Dump(op)); found != now_->facts.end()) return found->second.result.get();
    return words_.IsFirstDeclaration(op) ? &kAccepted : nullptr;
  }

  // Take note of an op that has been applied.
  void Note(const Json& op, const Json& result) {
    const std::string key = Dump(op);
    if (IsQuestion(op)) {
      Keep(key, op, result);
    } else if (IsScopeOp(op)) {
      NoteScope(op);
    } else if (!IsConflict(op, result)) {
      now_ = After(key, op, result);
    }
    words_.Add(key);
  }

 private:
  using Result = std::shared_ptr<const Json>;
  using Answers = std::unordered_map<std::string, Result>;
  static constexpr std::size_t kCapacity = 100'000;
  static constexpr std::size_t kLongestChain = 64;  // of facts kept in a row, which are copied and freed by recursion
  static constexpr std::ptrdiff_t kCarried = 2000;  // facts and answers that are copied past a declaration

  struct Proofs {
    Answers answers;
    std::vector<std::string> keys;  // oldest first
  };

  // What is known between two facts. A checkpoint holds on to it, so a restore brings its answers back.
  struct State {
    struct Fact {
      Result result;
      std::shared_ptr<State> after;
    };

    std::shared_ptr<Proofs> proofs = std::make_shared<Proofs>();       // shared with the states that narrow this one
    std::size_t proof_count = 0;                                       // how many of them hold here
    std::shared_ptr<Answers> of_models = std::make_shared<Answers>();  // shared across implied facts
    Answers of_state;
    std::unordered_map<std::string, Fact> facts;
    std::size_t chain = 0;  // how many kept facts lead here
  };

  static std::shared_ptr<State> Narrowed(const State& before) {
    auto next = std::make_shared<State>();
    next->proofs = before.proofs;
    next->proof_count = before.proof_count;
    return next;
  }

  // As much as fits in `room`. What the copy learns must not reach the original.
  static std::shared_ptr<State> Copied(const State& original, std::ptrdiff_t& room) {
    auto twin = Narrowed(original);
    twin->chain = original.chain;
    room -= static_cast<std::ptrdiff_t>(1 + original.of_models->size() + original.of_state.size());
    if (room >= 0) {
      *twin->of_models = *original.of_models;
      twin->of_state = original.of_state;
    }
    for (const auto& [key, fact] : original.facts) {
      if (room <= 0) break;
      twin->facts[key] = {fact.result, Copied(*fact.after, room)};
    }
    return twin;
  }

  std::shared_ptr<State> After(const std::string& key, const Json& fact, const Json& result) {
    if (Field(result, "verified") == false) return std::make_shared<State>();
    if (std::ptrdiff_t room = kCarried; answers_are_local_ && words_.IsFirstDeclaration(fact)) {
      return Copied(*now_, room);
    }
    if (!OnlyNarrows(fact)) return std::make_shared<State>();
    if (const auto found = now_->facts.find(key); found != now_->facts.end() && *found->second.result == result) {
      found->second.after->proof_count = now_->proof_count;
      return found->second.after;
    }
    auto next = Narrowed(*now_);
    if (Field(result, "implied") == true) next->of_models = now_->of_models;
    if (now_->chain < kLongestChain && HasRoomInScope()) {
      next->chain = now_->chain + 1;
      now_->facts[key] = {std::make_shared<const Json>(result), next};
    }
    return next;
  }

  void Keep(const std::string& key, const Json& op, const Json& result) {
    if (Field(result, "verified") == false || Field(result, "reason") == "deadline") return;
    if (IsOneOf(op, "bind", "guards")) answers_are_local_ = false;
    // A later fact can contradict `given`, empty a loop, settle `requires`, or change a reason or the part at fault.
    const bool plain = Field(op, "given").empty() && Field(op, "loops").empty() && Field(op, "explain") != true &&
                       Field(result, "requires").empty() && Field(result, "at").is_null();
    const Json& verdict = Field(result, "verdict");
    const bool constant = IsOneOf(op, "resolve") && !Field(result, "value").is_null();
    const auto kept = std::make_shared<const Json>(result);
    const auto store = [&](Answers& shelf) { return shelf.size() < kCapacity && shelf.emplace(key, kept).second; };
    if (plain && (verdict == "always" || verdict == "never" || constant)) {
      if (store(now_->proofs->answers)) now_->proofs->keys.push_back(key);
      now_->proof_count = now_->proofs->keys.size();
      if (HasRoomInScope()) store(now_->of_state);  // a restore takes it off the proofs
    } else if (plain && (verdict == "sometimes" || Field(result, "exact") == true)) {
      store(*now_->of_models);
    } else {
      store(now_->of_state);
    }
  }

  bool HasRoomInScope() { return !checkpoints_.empty() && ++kept_in_scopes_ <= kCapacity; }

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
  Words words_;
  bool answers_are_local_ = true;  // none speaks of a symbol that its question does not reach
  std::size_t kept_in_scopes_ = 0;
  std::shared_ptr<State> now_ = std::make_shared<State>();
  std::vector<std::pair<Json, std::shared_ptr<State>>> checkpoints_;
};

}  // namespace dimsolve::detail
