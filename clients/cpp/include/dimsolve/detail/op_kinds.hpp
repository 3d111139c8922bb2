// What kind of op a JSON object is, and what became of it.
#pragma once

#include <dimsolve/detail/wire.hpp>
#include <string>
#include <vector>

namespace dimsolve::detail {

template <typename... Names>
bool IsOneOf(const Json& op, const Names&... names) {
  const Json& name = Field(op, "op");
  return name.is_string() && ((name.get_ref<const std::string&>() == names) || ...);
}

// Any other op, a later service's included, is taken to change the context.
inline bool IsQuestion(const Json& op) {
  return IsOneOf(op, "check", "is_equal", "is_broadcastable", "is_gt_one", "resolve", "bounds", "input_range", "stride",
                 "shape", "same_shape", "same_numel", "values", "cases", "suggest", "bind", "guards", "region", "fits");
}

inline bool IsScopeOp(const Json& op) { return IsOneOf(op, "checkpoint", "restore", "release"); }

inline bool Changed(const Json& op, const Json& result) { return !IsQuestion(op) && !IsConflict(op, result); }

inline bool WasUndone(const std::vector<Json>& ops, const std::vector<Json>& results, bool atomic) {
  if (!atomic || results.empty() || results.size() > ops.size()) return false;
  return IsConflict(ops[results.size() - 1], results.back(), atomic);
}

inline std::vector<Json> ResultsIn(const Json& reply, const std::vector<Json>& ops, bool atomic) {
  const Json& listed = Field(reply, "results");
  std::vector<Json> results(listed.begin(), listed.end());
  if (results.size() != ops.size() && !WasUndone(ops, results, atomic)) {
    throw ServiceError("the reply does not have one result for each op");
  }
  return results;
}

}  // namespace dimsolve::detail
