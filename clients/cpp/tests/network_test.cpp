#include <csignal>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "support.hpp"

using namespace dimsolve;

namespace {

// Stands between the client and the service, under the path /solver, and spoils the requests it is told to.
class FaultyProxy {
 public:
  enum Fault { kNone, kOverloaded, kReplyLost, kReplyLate, kNotJson };

  FaultyProxy() {
    const auto handler = [this](const httplib::Request& request, httplib::Response& reply) { Handle(request, reply); };
    server_.Post("/solver(/.*)", handler).Delete("/solver(/.*)", handler);
    server_.set_keep_alive_max_count(1000).set_keep_alive_timeout(1);
    port_ = server_.bind_to_any_port("127.0.0.1");
    thread_ = std::thread([this] { server_.listen_after_bind(); });
    while (!server_.is_running()) std::this_thread::yield();
  }

  ~FaultyProxy() { Stop(); }

  void Stop() {
    server_.stop();
    if (thread_.joinable()) thread_.join();
  }

  void Spoil(std::deque<Fault> faults) {
    const std::lock_guard lock(mutex_);
    faults_ = std::move(faults);
  }

  ConstraintsManager Manager(int retries, std::chrono::milliseconds timeout = std::chrono::seconds(60)) const {
    Options options = WithToken();
    options.retries = retries;
    options.timeout = timeout;
    return ConstraintsManager{"http://127.0.0.1:" + std::to_string(port_) + "/solver/", options};
  }

  std::size_t connections() {
    const std::lock_guard lock(mutex_);
    return client_ports_.size();
  }

 private:
  Fault NextFault(int client_port) {
    const std::lock_guard lock(mutex_);
    client_ports_.insert(client_port);
    if (faults_.empty()) return kNone;
    const Fault fault = faults_.front();
    faults_.pop_front();
    return fault;
  }

  void Handle(const httplib::Request& request, httplib::Response& reply) {
    const Fault fault = NextFault(request.remote_port);
    reply.status = fault == kOverloaded ? 503 : 200;
    if (fault == kOverloaded) return reply.set_header("Retry-After", "1");
    if (fault == kNotJson) return reply.set_content("<html>Sign in</html>", "text/html");
    httplib::Headers key;
    if (request.has_header("Idempotency-Key"))
      key.emplace("Idempotency-Key", request.get_header_value("Idempotency-Key"));
    const std::string path = request.matches[1];
    const auto forwarded = request.method == "DELETE" ? Outsider().Delete(path)
                                                      : Outsider().Post(path, key, request.body, "application/json");
    if (fault == kReplyLate) std::this_thread::sleep_for(std::chrono::seconds(3));
    reply.status = fault == kReplyLost ? 502 : forwarded->status;
    if (fault != kReplyLost) reply.set_content(forwarded->body, "application/json");
  }

  httplib::Server server_;
  std::thread thread_;
  int port_ = 0;
  std::mutex mutex_;
  std::deque<Fault> faults_;
  std::set<int> client_ports_;
};

}  // namespace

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
  for (const char* url : {"", "127.0.0.1", "ftp://127.0.0.1", "http://", "http://127.0.0.1:port"}) {
    CHECK_THROWS_AS(ConstraintsManager{url}, InvalidInput);
  }
}
