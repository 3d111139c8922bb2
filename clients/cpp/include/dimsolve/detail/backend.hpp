// What stored and unstored contexts have in common.
#pragma once

#include <dimsolve/detail/wire.hpp>
#include <string>
#include <vector>

namespace dimsolve::detail {

class Backend {
 public:
  struct Outcome {
    std::vector<Json> results;  // one for each op, but an atomic batch ends at its first conflict
    bool cut_short = false;     // a deadline shaped one of them, so they are not to be remembered
  };

  virtual ~Backend() = default;

  virtual Outcome Run(const std::vector<Json>& ops, bool atomic) = 0;

  // Applies a fact whose result is known, if that can be done with no request.
  virtual bool ApplyForeseen(const Json& fact, const Json& result) = 0;

  virtual Json Stores() = 0;
  virtual std::string Describe() = 0;

  // Whether the results given so far account for every change to the context. Once false, it stays so.
  virtual bool IsAccountedFor() const = 0;
  virtual const std::string& id() const = 0;
};

}  // namespace dimsolve::detail
