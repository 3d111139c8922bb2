// What the tests share: the live service that check.py starts, and ways to reach it around the client.
#pragma once

#include <doctest/doctest.h>

#include <cstdlib>
#include <dimsolve/dimsolve.hpp>
#include <string>

inline std::string Setting(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr) throw std::runtime_error(std::string(name) + " is not set; run the tests through check.py");
  return value;
}

inline std::string ServiceUrl() { return Setting("DIMSOLVE_URL"); }

inline dimsolve::Options WithToken() {
  dimsolve::Options options;
  options.token = Setting("DIMSOLVE_TOKEN");
  return options;
}

// check.py runs the tests of the ops twice, the second time on unstored contexts.
inline dimsolve::ConstraintsManager NewManager(
    std::optional<std::int64_t> default_min = dimsolve::Options().default_min) {
  dimsolve::Options options = WithToken();
  options.default_min = default_min;
  options.stored = Setting("DIMSOLVE_TEST_CONTEXTS") == "stored";
  return dimsolve::ConstraintsManager{ServiceUrl(), options};
}

// Another program's connection to the service.
inline httplib::Client Outsider() {
  httplib::Client http(ServiceUrl());
  http.set_bearer_token_auth(WithToken().token);
  http.set_read_timeout(60);
  http.set_tcp_nodelay(true);
  return http;
}

template <typename Exception, typename Action>
Exception Thrown(const Action& action) {
  try {
    action();
  } catch (const Exception& exception) {
    return exception;
  }
  throw std::runtime_error("nothing was thrown");
}

inline const dimsolve::DimExpr a{"a"}, b{"b"}, c{"c"}, n{"n"};
