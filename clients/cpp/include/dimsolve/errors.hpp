// The exceptions that callers see.
#pragma once

#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

namespace dimsolve {

// The base of every exception that the client throws on purpose.
class Error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// An op that cannot be read or applied. Nothing was changed.
class InvalidInput : public Error {
 public:
  explicit InvalidInput(const std::string& detail, std::string error_code = "invalid_argument",
                        std::optional<int> at_column = {}, std::optional<int> at_op = {})
      : Error(at_column ? detail + " (column " + std::to_string(*at_column) + ")" : detail),
        code(std::move(error_code)),
        column(at_column),
        op_index(at_op) {}

  std::string code;             // stable, for programs
  std::optional<int> column;    // from 1, in the expression at fault
  std::optional<int> op_index;  // from 0, in the batch
};

// No answer could be had. `status` is the HTTP status, or 0 when no reply arrived.
class ServiceError : public Error {
 public:
  explicit ServiceError(const std::string& detail, int http_status = 0, std::string error_code = "")
      : Error(detail), status(http_status), code(std::move(error_code)) {}

  int status;
  std::string code;
};

// An answer holds an integer that 64 bits cannot, where widening it would be wrong.
class OverflowError : public Error {
 public:
  using Error::Error;
};

// A fact or declared range that an answer rests on.
struct Reason {
  std::string fact;
  std::optional<std::string> label;
};

// A fact that earlier facts rule out. Nothing was changed.
class Conflict : public Error {
 public:
  Conflict(const std::string& sentence, std::vector<Reason> reasons, bool is_irreducible,
           std::vector<std::string> default_ranges = {})
      : Error(sentence),
        conflict(std::move(reasons)),
        irreducible(is_irreducible),
        defaults(std::move(default_ranges)) {}

  // The labels of the facts in `conflict` that have one.
  std::vector<std::string> labels() const {
    std::vector<std::string> found;
    for (const Reason& reason : conflict) {
      if (reason.label) found.push_back(*reason.label);
    }
    return found;
  }

  std::vector<Reason> conflict;
  bool irreducible;
  std::vector<std::string> defaults;  // the default ranges that the conflict needs, such as "n >= 1"
};

}  // namespace dimsolve
