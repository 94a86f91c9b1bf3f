#include "signals.h"

#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>

namespace rdbkit::cli {
namespace {

constexpr unsigned kGraceSeconds = 2;

std::atomic<Stop*> stop_to_request = nullptr;
std::atomic<int> first_signal = 0;
std::atomic<bool> is_patient = false;
std::atomic<bool> has_asked_to_finish = false;
std::atomic<const char*> finish_notice = "";

void on_signal(int number) {
  if (int earlier = 0; !first_signal.compare_exchange_strong(earlier, number)) ::_exit(128 + earlier);
  if (Stop* const stop = stop_to_request) stop->request();
  if (!is_patient) ::alarm(kGraceSeconds);
}

void on_first_interrupt(int number) {
  if (has_asked_to_finish.exchange(true)) return on_signal(number);
  const int interrupted_errno = errno;
  const char* const notice = finish_notice;
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, notice, std::strlen(notice));
  errno = interrupted_errno;
}

void handle(int number, void (*handler)(int)) {
  struct sigaction action{};
  ::sigaction(number, nullptr, &action);
  // nohup and background jobs rely on a signal staying ignored.
  if (action.sa_handler == SIG_IGN && number != SIGALRM) return;
  action = {};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  ::sigaction(number, &action, nullptr);
}

}  // namespace

SignalGuard::SignalGuard(Stop& stop) {
  stop_to_request = &stop;
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGALRM}) handle(number, on_signal);
  for (const int number : {SIGPIPE, SIGXFSZ}) handle(number, SIG_IGN);
}

SignalGuard::~SignalGuard() { stop_to_request = nullptr; }

void SignalGuard::wait_for_clean_up() {
  is_patient = true;
  ::alarm(0);
}

// A script's background job inherits an ignored SIGINT, yet that is how the script will end it.
void SignalGuard::finish_on_interrupt(const char* notice) {
  finish_notice = notice;
  static_cast<void>(std::signal(SIGINT, SIG_DFL));
  handle(SIGINT, on_first_interrupt);
}

bool SignalGuard::wants_finish() { return has_asked_to_finish; }

int SignalGuard::caught() { return first_signal; }

}  // namespace rdbkit::cli
