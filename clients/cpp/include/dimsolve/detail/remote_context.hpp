// A context on the service, stored or not, with what is remembered and recorded of it.
#pragma once

#include <dimsolve/detail/connection.hpp>
#include <dimsolve/detail/memory.hpp>
#include <dimsolve/detail/record.hpp>
#include <dimsolve/detail/stored_context.hpp>
#include <dimsolve/detail/unstored_context.hpp>
#include <functional>
#include <memory>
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
      : connection_(url, options),
        backend_(NewBackend(connection_, options)),
        memory_(options.default_min),
        record_(Record::Open(OrNull(options.default_min))) {}

  // The result of each op, in order. An atomic batch ends at its first conflict.
  std::vector<Json> Apply(const std::vector<Json>& ops, bool atomic) {
    std::vector<Json> results = Results(ops, atomic);
    if (const Callback callback = callback_; callback && !WasUndone(ops, results, atomic)) {
      for (const Json& result : results) {
        for (const Substitution& made : ToSubstitutions(result)) callback(made.symbol, made.expr);
      }
    }
    return results;
  }

  Json Stores() {
    const auto lock = Lock();
    return backend_->Stores();
  }

  std::string Describe() {
    const auto lock = Lock();
    return backend_->Describe();
  }

  // Refuse every later call: the context may hold facts that the caller believes undone.
  void Abandon(const std::string& why) {
    const std::lock_guard lock(mutex_);
    abandoned_ = why;
  }

  void set_callback(Callback callback) { callback_ = std::move(callback); }
  const std::string& id() const { return backend_->id(); }

  std::size_t requests() {
    const std::lock_guard lock(mutex_);
    return connection_.requests();
  }

 private:
  static std::unique_ptr<Backend> NewBackend(Connection& connection, const Options& options) {
    if (options.stored) return std::make_unique<StoredContext>(connection, OrNull(options.default_min));
    return std::make_unique<UnstoredContext>(connection, OrNull(options.default_min));
  }

  // The manager's questions are const, so callers may expect to ask them from several threads.
  std::unique_lock<std::mutex> Lock() {
    std::unique_lock lock(mutex_);
    if (abandoned_) throw ServiceError(*abandoned_);
    return lock;
  }

  std::vector<Json> Results(const std::vector<Json>& ops, bool atomic) {
    const auto lock = Lock();
    std::optional<std::vector<Json>> remembered = Recall(ops, atomic);
    std::vector<Json> results = remembered ? *std::move(remembered) : RunAndRemember(ops, atomic);
    if (record_ && !WasUndone(ops, results, atomic)) {
      for (std::size_t i = 0; i < ops.size(); ++i) record_->Write(ops[i], results[i]);
    }
    return results;
  }

  std::optional<std::vector<Json>> Recall(const std::vector<Json>& ops, bool atomic) const {
    std::vector<Json> results;
    for (const Json& op : ops) {
      const Json* result = backend_->IsAccountedFor() && IsQuestion(op) ? memory_.Recall(op) : nullptr;
      if (result == nullptr) return std::nullopt;
      results.push_back(*result);
      if (atomic && IsConflict(op, *result, atomic)) break;
    }
    return results;
  }

  std::vector<Json> RunAndRemember(const std::vector<Json>& ops, bool atomic) {
    const Json* foreseen = ops.size() == 1 && !IsQuestion(ops[0]) ? memory_.Foresee(ops[0]) : nullptr;
    const bool is_applied = foreseen != nullptr && backend_->ApplyForeseen(ops[0], *foreseen);
    Backend::Outcome outcome =
        is_applied ? Backend::Outcome{std::vector<Json>(1, *foreseen)} : backend_->Run(ops, atomic);
    if (backend_->IsAccountedFor() && !WasUndone(ops, outcome.results, atomic)) {
      for (std::size_t i = 0; i < ops.size(); ++i) {
        if (!outcome.cut_short || !IsQuestion(ops[i])) memory_.Note(ops[i], outcome.results[i]);
      }
    }
    return std::move(outcome.results);
  }

  std::mutex mutex_;
  Connection connection_;
  std::unique_ptr<Backend> backend_;
  Memory memory_;
  std::optional<Record> record_;
  Callback callback_;
  std::optional<std::string> abandoned_;
};

}  // namespace dimsolve::detail
