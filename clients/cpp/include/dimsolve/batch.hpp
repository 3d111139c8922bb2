// Batch: many ops in one request.
#pragma once

#include <dimsolve/detail/wire.hpp>
#include <dimsolve/ops.hpp>
#include <memory>
#include <utility>
#include <vector>

namespace dimsolve {

namespace detail {

struct Exchange {
  std::vector<Json> ops;
  std::vector<Json> results;
  bool undone = false;
};

}  // namespace detail

// The result of an op in a batch, to be read once the batch is sent.
template <typename T>
class Pending {
 public:
  // Throws Conflict if this op was refused.
  T get() const {
    if (index_ < exchange_->results.size()) {
      const detail::Json &op = exchange_->ops[index_], &result = exchange_->results[index_];
      if (detail::IsConflict(op, result)) throw detail::ToConflict(op, result);
      if (!exchange_->undone) return decode_(result);
    }
    throw Error(exchange_->undone ? "this op has no result: a conflict undid its batch"
                                  : "this op has no result: its batch was not sent");
  }

 private:
  friend class Batch;

  Pending(std::shared_ptr<const detail::Exchange> exchange, T (*decode)(const detail::Json&))
      : exchange_(std::move(exchange)), index_(exchange_->ops.size() - 1), decode_(decode) {}

  std::shared_ptr<const detail::Exchange> exchange_;
  std::size_t index_;
  T (*decode_)(const detail::Json&);
};

// Collects ops for ConstraintsManager::Send. Each method returns a Pending of its usual result.
class Batch : public Ops<Batch, Pending> {
 public:
  Batch() = default;
  Batch(const Batch&) = delete;
  Batch& operator=(const Batch&) = delete;

  std::size_t size() const { return exchange_->ops.size(); }

 private:
  friend class Ops<Batch, Pending>;
  friend class ConstraintsManager;

  template <typename T>
  Pending<T> Dispatch(detail::Json op, T (*decode)(const detail::Json&)) const {
    exchange_->ops.push_back(std::move(op));
    return {exchange_, decode};
  }

  std::shared_ptr<detail::Exchange> exchange_ = std::make_shared<detail::Exchange>();
};

}  // namespace dimsolve
