// Replays recorded compiles, one call of the client for each op. check.py runs it and judges what it prints.
//
//     replay URL stored|unstored < cases.jsonl
//
// For each case it prints one line: {"seconds", "requests", "answers"}.

#include <chrono>
#include <dimsolve/dimsolve.hpp>
#include <iostream>
#include <string>

namespace {

using dimsolve::DimExpr;
using dimsolve::Range;
using dimsolve::detail::OrNull;
using Json = nlohmann::json;

std::int64_t Limit(const Json& op, const char* end, std::int64_t left_out, std::int64_t none) {
  return !op.contains(end) ? left_out : op.at(end).is_null() ? none : op.at(end).get<std::int64_t>();
}

Json Call(dimsolve::ConstraintsManager& manager, const Json& op) {
  const auto text = [&](const char* field) { return op.at(field).get<std::string>(); };
  const std::string name = text("op");
  if (name == "check") {
    const dimsolve::Verdict verdict = manager.Check(text("claim"));
    return {{"verdict", ToString(verdict.verdict)}, {"requires", verdict.requirements}};
  }
  if (name == "resolve") {
    const dimsolve::Resolved resolved = manager.Resolve(DimExpr::Parse(text("expr")));
    return {{"expr", resolved.expr.str()}, {"requires", resolved.requirements}};
  }
  if (name == "bounds") {
    const dimsolve::Bounds bounds = manager.Bounds(DimExpr::Parse(text("expr")));
    return {{"min", OrNull(bounds.min)}, {"max", OrNull(bounds.max)}, {"exact", bounds.exact}};
  }
  const dimsolve::Label label = op.contains("label") ? dimsolve::Label(text("label")) : std::nullopt;
  if (name == "assume") {
    manager.Assume(text("fact"), label);
  } else if (name == "declare") {
    const Range range(Limit(op, "min", 0, Range::kNoMin), Limit(op, "max", Range::kNoMax, Range::kNoMax));
    manager.Declare(DimExpr{text("name")}, range, label);
  } else if (name == "checkpoint") {
    manager.Checkpoint(text("name"));
  } else if (name == "restore") {
    manager.Restore(text("name"));
  } else {
    throw dimsolve::InvalidInput("a recorded compile has no op " + name);
  }
  return {{"ok", true}};
}

Json Replay(const std::string& url, bool stored, const Json& ops) {
  dimsolve::Options options;
  options.default_min = 0;  // as when the compiles were recorded
  options.stored = stored;
  const auto start = std::chrono::steady_clock::now();
  dimsolve::ConstraintsManager manager{url, options};
  Json answers = Json::array();
  for (const Json& op : ops) {
    try {
      answers.push_back(Call(manager, op));
    } catch (const dimsolve::Conflict&) {
      answers.push_back({{"ok", false}});
    }
  }
  const std::chrono::duration<double> taken = std::chrono::steady_clock::now() - start;
  return {{"seconds", taken.count()}, {"requests", manager.requests()}, {"answers", answers}};
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw dimsolve::InvalidInput("usage: replay URL stored|unstored < cases.jsonl");
  for (std::string line; std::getline(std::cin, line);) {
    std::cout << Replay(argv[1], argv[2] == std::string("stored"), Json::parse(line).at("ops")) << std::endl;
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << "\n";
  return 2;
}
