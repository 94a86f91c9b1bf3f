#include "job_lock.h"

#include "rdbkit/base/text.h"

namespace rdbkit::sync {
namespace {

// In a line of CLIENT LIST.
std::string_view find_attribute(std::string_view line, std::string_view name) {
  for (const std::string_view pair : split(line, " ")) {
    if (pair.starts_with(name)) return pair.substr(name.size());
  }
  return "";
}

}  // namespace

JobLock::JobLock(target::Settings settings, JobKeys keys, const Stop& stop)
    : settings_(std::move(settings)),
      keys_(std::move(keys)),
      stop_(stop),
      // Two copies that start at once must not get the same number.
      run_(std::max(static_cast<std::uint64_t>(std::chrono::system_clock::now().time_since_epoch() /
                                               std::chrono::nanoseconds(1)),
                    read_stored_run() + 1)) {}

std::uint64_t JobLock::read_stored_run() {
  for (target::Backoff backoff(settings_.uri.link.read_timeout);;) {
    try {
      target::Servers servers(settings_, stop_);
      return parse_number<std::uint64_t>(
                 target::Client(servers, stop_).require_for_key({"GET", keys_.owner()}).text)
          .value_or(0);
    } catch (const target::Replaced&) {
      if (!backoff.pause(stop_)) throw;
    }
  }
}

target::Settings JobLock::guard_connections(target::Settings settings) {
  settings.greet = [this](net::Connection& connection) {
    // The name comes first: a later copy either finds it, or has stored its number by now.
    connection.ask({"CLIENT", "SETNAME", fmt::format("{}{}", keys_.prefix(), run_)});
    if (is_acquired_) check(read_stored_run());
  };
  return settings;
}

void JobLock::check(std::uint64_t run) const {
  if (run <= run_) return;
  is_superseded_ = true;
  fail(ErrorKind::refused, "another copy of this job has taken over");
}

void JobLock::acquire(target::Client& client) {
  // From here, a SET that is retried on a new connection is checked first.
  is_acquired_ = true;
  check(read_stored_run());
  // An earlier copy may overwrite the number until its connections are closed.
  for (std::uint64_t stored_run = 0; stored_run != run_; check(stored_run)) {
    client.require_for_key({"SET", keys_.owner(), std::to_string(run_)});
    static_cast<void>(close_others(client, ""));
    stored_run = read_stored_run();
  }
}

void JobLock::release() noexcept {
  try {
    const Stop never;
    target::Settings short_timeouts = settings_;
    short_timeouts.uri.link.attempts = 1;
    short_timeouts.uri.link.connect_timeout = short_timeouts.uri.link.read_timeout =
        std::chrono::milliseconds(500);
    target::Servers servers(short_timeouts, never);
    target::Client client(servers, never);
    if (client.require_for_key({"GET", keys_.owner()}).text == std::to_string(run_))
      client.require_for_key({"DEL", keys_.owner()});
  } catch (const std::exception&) {
    return;  // The next run replaces it.
  }
}

void JobLock::fence(target::Client& client, std::size_t shard) const {
  const std::string name = fmt::format("{}{}:{}", keys_.prefix(), run_, shard);
  if (close_others(client, name)) return;
  fail(ErrorKind::refused,
       "the target cluster refuses CLIENT LIST or KILL, without which a write could be applied twice; allow "
       "+client");
}

bool JobLock::close_others(target::Client& client, const std::string& connection_name) const {
  for (const std::size_t master : client.servers().masters()) {
    const resp::Reply list = client.call(master, {"CLIENT", "LIST", "TYPE", "normal"});
    if (list.is_error()) return false;
    for (const std::string_view line : split(list.text, "\n")) {
      const std::string_view name = find_attribute(line, "name=");
      if (!name.starts_with(keys_.prefix())) continue;
      const std::uint64_t run =
          parse_number<std::uint64_t>(split(name.substr(keys_.prefix().size()), ":").at(0)).value_or(0);
      if ((run < run_ || name == connection_name) &&
          client.call(master, {"CLIENT", "KILL", "ID", find_attribute(line, "id=")}).is_error())
        return false;
    }
    if (!connection_name.empty()) client.require(master, {"CLIENT", "SETNAME", connection_name});
  }
  return true;
}

}  // namespace rdbkit::sync
