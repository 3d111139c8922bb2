// The results that the service sent ahead, because an earlier compile took the same steps.
#pragma once

#include <dimsolve/detail/wire.hpp>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>

namespace dimsolve::detail {

class KnownSteps {
 public:
  // A reply names the state that it leaves the context in, and may tell what is known from there on.
  void Learn(Json& reply) {
    here_ = reply.at("state").get<std::string>();
    if (steps_.size() > kCapacity) steps_.clear();
    for (Json& known : reply["ahead"]) {
      const auto state = known.at("state").get<std::string>();
      for (const char* kind : {"steps", "moves"}) {
        for (Json& step : known[kind]) {
          steps_[Key(state, step.at("op"))] = {std::move(step["result"]), OptionalField<std::string>(step, "next")};
        }
      }
    }
  }

  // The op's result if it is known here, in which case the step is taken.
  const Json* Take(const Json& op) {
    const Step* step = Find(op);
    if (step == nullptr || step->result.is_null()) return nullptr;
    if (step->next) here_ = step->next;
    return &step->result;
  }

  // The context has changed by this op.
  void Follow(const Json& op) {
    const Step* step = Find(op);
    here_ = step ? step->next : std::nullopt;
  }

  // The context has changed by a step that is not known, so its state has no name until the next reply.
  void LoseTrack() { here_.reset(); }

 private:
  static constexpr std::size_t kCapacity = 200'000;

  struct Step {
    Json result;                      // null for a move, which only says where a fact leads
    std::optional<std::string> next;  // the state after an op that changes it
  };

  const Step* Find(const Json& op) const {
    if (!here_ || steps_.empty()) return nullptr;
    const auto found = steps_.find(Key(*here_, op));
    return found == steps_.end() ? nullptr : &found->second;
  }

  // An object is dumped with its keys in order, so equal ops have equal texts.
  static std::string Key(const std::string& state, const Json& op) { return state + Dump(op); }

  std::unordered_map<std::string, Step> steps_;
  std::optional<std::string> here_;
};

}  // namespace dimsolve::detail
