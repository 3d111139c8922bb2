// A context that the service stores, for as long as this object lives.
#pragma once

#include <algorithm>
#include <cstdint>
#include <dimsolve/detail/backend.hpp>
#include <dimsolve/detail/connection.hpp>
#include <dimsolve/detail/op_kinds.hpp>
#include <string>
#include <vector>

namespace dimsolve::detail {

class StoredContext final : public Backend {
 public:
  StoredContext(Connection& connection, const Json& default_min) : connection_(connection) {
    const Json created = connection_.PostOnce("/v1/contexts", {{"default_min", default_min}});
    if (!Field(created, "id").is_string()) {
      throw ServiceError(connection_.origin() + " created no context; is it a dimsolve service?");
    }
    id_ = created.at("id").get<std::string>();
    version_ = created.at("version");
  }

  ~StoredContext() override {
    try {
      connection_.DeleteAndHangUp(Path());
    } catch (const std::exception&) {
      // The service expires idle contexts.
    }
  }

  Outcome Run(const std::vector<Json>& ops, bool atomic) override {
    const bool changes = !std::all_of(ops.begin(), ops.end(), IsQuestion);
    const std::string path = Path() + "/ops";
    const Json body = {{"ops", ops}, {"atomic", atomic}};
    try {
      const Json reply = changes ? connection_.PostOnce(path, body) : connection_.Post(path, body);
      std::vector<Json> results = ResultsIn(reply, ops, atomic);
      if (!WasUndone(ops, results, atomic) && AnyChanged(ops, results)) ++version_;
      CompareVersion(reply);
      return {std::move(results)};
    } catch (const InvalidInput&) {
      throw;  // nothing was applied
    } catch (...) {
      if (changes) accounted_for_ = false;  // it may have been applied, or may yet be
      throw;
    }
  }

  bool ApplyForeseen(const Json&, const Json&) override { return false; }  // a fact is on disk before its call returns

  Json Stores() override {
    Json stores = connection_.Get(Path());
    CompareVersion(stores);
    return stores;
  }

  std::string Describe() override { return connection_.Text("GET", Path()); }
  bool IsAccountedFor() const override { return accounted_for_; }
  const std::string& id() const override { return id_; }

 private:
  std::string Path() const { return "/v1/contexts/" + id_; }

  static bool AnyChanged(const std::vector<Json>& ops, const std::vector<Json>& results) {
    for (std::size_t i = 0; i < results.size(); ++i) {
      if (Changed(ops[i], results[i])) return true;
    }
    return false;
  }

  // A request raises the version by one at most. Any more shows another writer, who may write again unseen.
  void CompareVersion(const Json& reply) {
    if (Field(reply, "version") != version_) accounted_for_ = false;
  }

  Connection& connection_;
  std::string id_;
  std::int64_t version_ = 0;  // what it is if nobody else writes
  bool accounted_for_ = true;
};

}  // namespace dimsolve::detail
