#include <csignal>

#include "faulty_proxy.hpp"

using namespace dimsolve;

TEST_CASE("one connection is kept") {
  FaultyProxy proxy;
  const auto manager = proxy.Manager(0);
  for (int i = 0; i < 10; ++i) CHECK(manager.Bounds(a + i).min == i + 1);
  CHECK(proxy.connections() == 1);
}

TEST_CASE("a fact whose reply was lost is applied once") {
  FaultyProxy proxy;
  auto manager = proxy.Manager(3, std::chrono::seconds(2));
  int substitutions = 0;
  manager.SetEqualCallbackFunc([&](const DimExpr&, const DimExpr&) { ++substitutions; });
  proxy.Spoil({FaultyProxy::kReplyLost, FaultyProxy::kReplyLate});
  CHECK(!manager.AddEqCstr(a, b).implied);
  CHECK(substitutions == 1);
  CHECK(nlohmann::json::parse(Outsider().Get("/v1/contexts/" + manager.id())->body).at("facts").size() == 1);
}

TEST_CASE("an overloaded service is tried again") {
  FaultyProxy proxy;
  const auto manager = proxy.Manager(1);
  proxy.Spoil({FaultyProxy::kOverloaded});
  CHECK(manager.IsEqual(a, a));
  proxy.Spoil({FaultyProxy::kOverloaded, FaultyProxy::kOverloaded});
  CHECK(Thrown<ServiceError>([&] { manager.IsEqual(b, b); }).status == 503);
}

TEST_CASE("a network failure is an exception, never false") {
  FaultyProxy proxy;
  const auto manager = proxy.Manager(1);
  proxy.Spoil({FaultyProxy::kNotJson});
  CHECK_THROWS_AS(manager.IsEqual(a, b), ServiceError);
  proxy.Stop();
  CHECK(Thrown<ServiceError>([&] { manager.IsEqual(a, b); }).status == 0);
  CHECK_THROWS_AS(proxy.Manager(0), ServiceError);
}

TEST_CASE("after a change of unknown outcome, nothing is remembered") {
  FaultyProxy proxy;
  auto manager = proxy.Manager(0);
  manager.Checkpoint("start");
  manager.AddEqCstr(a, b);
  CHECK(manager.IsEqual(a, b));
  proxy.Spoil({FaultyProxy::kReplyLost});
  CHECK_THROWS_AS(manager.Restore("start"), ServiceError);
  CHECK(!manager.IsEqual(a, b));
}

TEST_CASE("a scope that could not be undone leaves no answer to trust") {
  FaultyProxy proxy;
  auto manager = proxy.Manager(0);
  {
    const Scope scope(manager);
    manager.AddEqCstr(a, b);
    CHECK(manager.IsEqual(a, b));
    proxy.Spoil({FaultyProxy::kOverloaded});
  }
  CHECK_THROWS_AS(manager.IsEqual(a, b), ServiceError);
}

TEST_CASE("a write to a closed socket does not kill the process") {
  const auto before = std::signal(SIGPIPE, SIG_DFL);  // httplib::Server has it ignored
  int ends[2];
  REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  close(ends[0]);
  {
    const detail::SigpipeGuard guard;
    CHECK(send(ends[1], "x", 1, 0) == -1);
  }
  close(ends[1]);
  std::signal(SIGPIPE, before);
}

TEST_CASE("a missing token and a bad URL are named") {
  CHECK(Thrown<ServiceError>([] { ConstraintsManager manager{ServiceUrl()}; }).status == 401);
  for (const char* url : {"", "127.0.0.1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port", "unix://a"}) {
    CHECK_THROWS_AS(ConstraintsManager{url}, InvalidInput);
  }
  CHECK_THROWS_AS(ConstraintsManager{"unix:///" + std::string(200, 'a')}, InvalidInput);
}

TEST_CASE("a service is reached through a Unix socket") {
  Options options;
  SUBCASE("stored") {}
  SUBCASE("unstored") { options.stored = false; }
  ConstraintsManager manager{Setting("DIMSOLVE_SOCKET_URL"), options};
  manager.AddEqCstr(a, b * 4);
  CHECK(manager.Stride(a).modulus == 4);
}

TEST_CASE("the destructor deletes the context, once, wherever the manager was moved") {
  std::string path;
  {
    std::optional<ConstraintsManager> moved;
    {
      auto manager = NewManager();
      path = "/v1/contexts/" + manager.id();
      moved = std::move(manager);
    }
    CHECK(Outsider().Get(path)->status == 200);
  }
  CHECK(Outsider().Get(path)->status == 404);
}
