// cpp-httplib writes without MSG_NOSIGNAL, so a connection that the peer has closed could kill the process.
#pragma once

#ifdef __linux__
#include <signal.h>
#include <time.h>
#endif

namespace dimsolve::detail {

// Holds SIGPIPE back from this thread while it lives, and leaves the program's own handler alone.
class SigpipeGuard {
#ifdef __linux__
 public:
  SigpipeGuard() {
    sigemptyset(&pipe_);
    sigaddset(&pipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &pipe_, &before_);
  }

  ~SigpipeGuard() {
    if (sigismember(&before_, SIGPIPE)) return;
    const timespec no_wait{};
    sigtimedwait(&pipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;

 private:
  sigset_t pipe_;
  sigset_t before_;
#endif
};

}  // namespace dimsolve::detail
