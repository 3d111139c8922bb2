// A context whose history lives here. The service only caches it, so one that has forgotten it is sent it again.
#pragma once

#include <algorithm>
#include <dimsolve/detail/backend.hpp>
#include <dimsolve/detail/connection.hpp>
#include <dimsolve/detail/history.hpp>
#include <dimsolve/detail/known_steps.hpp>
#include <functional>
#include <string>
#include <utility>
#include <vector>

namespace dimsolve::detail {

class UnstoredContext final : public Backend {
 public:
  UnstoredContext(Connection& connection, Json default_min)
      : connection_(connection), default_min_(std::move(default_min)) {
    connection_.AwaitRestarts();
  }

  Outcome Run(const std::vector<Json>& ops, bool atomic) override {
    if (history_.CanApplyAlone(ops)) return ApplyScopeOps(ops);
    if (const Json* known = ops.size() == 1 ? known_.Take(ops.front()) : nullptr) {
      if (Changed(ops.front(), *known)) NoteUnsent(ops.front(), *known);
      return {std::vector<Json>(1, *known)};
    }
    Json reply = FromHere({{"ops", ops}, {"atomic", atomic}}, [&](const Json& body) { return Post(kOps, body); });
    std::vector<Json> results = ResultsIn(reply, ops, atomic);
    MoveTo(reply, unsent_.size());
    for (std::size_t i = 0; i < ops.size() && !WasUndone(ops, results, atomic); ++i) {
      if (Changed(ops[i], results[i])) history_.Append(ToChange(ops[i], results[i]));
    }
    return {std::move(results), Field(reply, "cut_short") == true};
  }

  bool ApplyForeseen(const Json& fact, const Json& result) override {
    known_.Follow(fact);
    NoteUnsent(fact, result);
    return true;
  }

  Json Stores() override {
    Json reply = FromHere(Json::object(), [&](const Json& body) { return Post(kDescribe, body); });
    MoveTo(reply, unsent_.size());
    return reply;
  }

  std::string Describe() override {
    if (!unsent_.empty()) Stores();  // a reply in text would move the service on without naming the new state
    const auto as_text = [&](const Json& body) { return Json(connection_.Text("POST", kDescribe, body)); };
    return FromHere(Json::object(), as_text).get<std::string>();
  }

  // A failed request changes nothing, since nothing is kept but here.
  bool IsAccountedFor() const override { return true; }

  const std::string& id() const override { return no_id_; }

 private:
  static constexpr const char* kOps = "/v1/unstored/ops";
  static constexpr const char* kDescribe = "/v1/unstored/describe";
  static constexpr std::size_t kFirstPiece = 10'000;  // ops replayed in one request, to stay under the body limit
  static constexpr int kMostRestarts = 5;

  static Change ToChange(const Json& op, const Json& result) { return {op, Field(result, "verified") != false}; }

  Outcome ApplyScopeOps(const std::vector<Json>& ops) {
    const Json done = {{"ok", true}};
    for (const Json& op : ops) ApplyForeseen(op, done);
    return {std::vector<Json>(ops.size(), done)};
  }

  void NoteUnsent(const Json& op, const Json& result) {
    unsent_.push_back(ToChange(op, result));
    history_.Append(unsent_.back());
  }

  // Sends a request about the context as it is now. Each time the service has forgotten it, the history goes in
  // larger pieces, so that a service that forgets even between two pieces is caught up in the end.
  Json FromHere(const Json& fields, const std::function<Json(const Json&)>& send) {
    for (int restarts = 0;; ++restarts) {
      const std::size_t piece = kFirstPiece << std::max(restarts - 1, 0);
      try {
        while (unsent_.size() > piece) {
          Json reply = Post(kOps, WithPosition({{"ops", Json::array()}}, piece));
          MoveTo(reply, piece);
        }
        return send(WithPosition(fields, unsent_.size()));
      } catch (const ServiceError& error) {
        if (error.code != "unknown_state" || restarts == kMostRestarts) throw;
        state_ = nullptr;
        unsent_ = history_.changes();
      }
    }
  }

  // Adds the last state that the service named, and the first `count` changes since.
  Json WithPosition(Json body, std::size_t count) const {
    body[state_.is_null() ? "default_min" : "state"] = state_.is_null() ? default_min_ : state_;
    for (std::size_t i = 0; i < count; ++i) {
      body["replay"].push_back(unsent_[i].op);
      if (!unsent_[i].verified) body["unverified"].push_back(i);
    }
    return body;
  }

  void MoveTo(Json& reply, std::size_t replayed) {
    if (!Field(reply, "state").is_string()) {
      throw ServiceError(connection_.origin() + " named no state; is it a dimsolve service?");
    }
    state_ = reply.at("state");
    unsent_.erase(unsent_.begin(), unsent_.begin() + static_cast<std::ptrdiff_t>(replayed));
    known_.Learn(reply);
    if (!unsent_.empty()) known_.LoseTrack();
  }

  // A proxy sends equal affinities to one replica. A recompile starts with the same request, so it finds its answers.
  Json Post(const char* path, const Json& body) {
    if (!std::exchange(has_affinity_, true)) {
      connection_.AlwaysSend("Dimsolve-Affinity", std::to_string(std::hash<std::string>()(Dump(body))));
    }
    return connection_.Post(path, body);
  }

  Connection& connection_;
  const Json default_min_;
  const std::string no_id_;
  History history_;
  Json state_;                  // where the last reply left off; null is the empty context
  std::vector<Change> unsent_;  // the changes since
  KnownSteps known_;
  bool has_affinity_ = false;
};

}  // namespace dimsolve::detail
