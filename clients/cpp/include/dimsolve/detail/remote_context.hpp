// One stored context on the service: its lifetime, its version and what is remembered of it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dimsolve/detail/connection.hpp>
#include <dimsolve/detail/memory.hpp>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace dimsolve::detail {

class RemoteContext {
 public:
  using Callback = std::function<void(const DimExpr&, const DimExpr&)>;

  RemoteContext(const std::string& url, const Options& options)
      : connection_(url, options), memory_(std::in_place, options.default_min) {
    const Json default_min = options.default_min ? Json(*options.default_min) : Json();
    const Json created = connection_.Post("/v1/contexts", {{"default_min", default_min}}, /*changes=*/true);
    if (!Field(created, "id").is_string()) throw ServiceError(url + " created no context; is it a dimsolve service?");
    id_ = created.at("id").get<std::string>();
    version_ = created.at("version");
  }

  ~RemoteContext() {
    try {
      connection_.DeleteAndHangUp(Path());
    } catch (const std::exception&) {
      // The service expires idle contexts.
    }
  }

  // The result of each op, in order. An atomic batch ends at its first conflict.
  std::vector<Json> Apply(const std::vector<Json>& ops, bool atomic) {
    const std::vector<Json> results = Results(ops, atomic);
    if (const Callback callback = callback_; callback && !WasUndone(ops, results, atomic)) {
      for (const Json& result : results) {
        for (const Substitution& made : ToSubstitutions(result)) callback(made.symbol, made.expr);
      }
    }
    return results;
  }

  Json Stores() {
    const auto lock = Lock();
    Json stores = connection_.GetJson(Path());
    if (Field(stores, "version") != version_) memory_.reset();
    return stores;
  }

  std::string Describe() {
    const auto lock = Lock();
    return connection_.GetText(Path());
  }

  // Refuse every later call: the context may hold facts that the caller believes undone.
  void Abandon(const std::string& why) {
    const std::lock_guard lock(mutex_);
    abandoned_ = why;
  }

  void set_callback(Callback callback) { callback_ = std::move(callback); }
  const std::string& id() const { return id_; }

  std::size_t requests() {
    const std::lock_guard lock(mutex_);
    return connection_.requests();
  }

 private:
  std::string Path() const { return "/v1/contexts/" + id_; }

  // The manager's questions are const, so callers may expect to ask them from several threads.
  std::unique_lock<std::mutex> Lock() {
    std::unique_lock lock(mutex_);
    if (abandoned_) throw ServiceError(*abandoned_);
    return lock;
  }

  std::vector<Json> Results(const std::vector<Json>& ops, bool atomic) {
    const auto lock = Lock();
    if (auto remembered = Recall(ops, atomic)) return *std::move(remembered);
    const bool changes = !std::all_of(ops.begin(), ops.end(), IsQuestion);
    try {
      const Json reply = connection_.Post(Path() + "/ops", {{"ops", ops}, {"atomic", atomic}}, changes);
      const Json& listed = Field(reply, "results");
      const std::vector<Json> results(listed.begin(), listed.end());
      if (results.size() != ops.size() && !WasUndone(ops, results, atomic)) {
        throw ServiceError("the reply does not have one result for each op");
      }
      Note(ops, WasUndone(ops, results, atomic) ? std::vector<Json>() : results, Field(reply, "version"));
      return results;
    } catch (const InvalidInput&) {
      throw;  // nothing was applied
    } catch (...) {
      if (changes) memory_.reset();  // it may have been applied, or may yet be
      throw;
    }
  }

  std::optional<std::vector<Json>> Recall(const std::vector<Json>& ops, bool atomic) const {
    std::vector<Json> results;
    for (const Json& op : ops) {
      const Json* result = memory_ && IsQuestion(op) ? memory_->Recall(op) : nullptr;
      if (result == nullptr) return std::nullopt;
      results.push_back(*result);
      if (atomic && IsConflict(op, *result, atomic)) break;
    }
    return results;
  }

  // A request raises the version by one at most. Any more shows another writer, who may write again unseen.
  void Note(const std::vector<Json>& ops, const std::vector<Json>& results, const Json& version) {
    bool changed = false;
    for (std::size_t i = 0; i < results.size() && memory_; ++i) {
      changed = changed || (!IsQuestion(ops[i]) && !IsConflict(ops[i], results[i]));
      memory_->Note(ops[i], results[i]);
    }
    version_ += changed ? 1 : 0;
    if (version != version_) memory_.reset();
  }

  static bool WasUndone(const std::vector<Json>& ops, const std::vector<Json>& results, bool atomic) {
    if (!atomic || results.empty() || results.size() > ops.size()) return false;
    return IsConflict(ops[results.size() - 1], results.back(), atomic);
  }

  std::mutex mutex_;
  Connection connection_;
  std::optional<Memory> memory_;  // empty once it cannot be trusted
  std::string id_;
  std::int64_t version_ = 0;  // what it is if nobody else writes
  Callback callback_;
  std::optional<std::string> abandoned_;
};

}  // namespace dimsolve::detail
