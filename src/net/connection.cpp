#include "rdbkit/net/connection.h"

#include <algorithm>
#include <array>
#include <cctype>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/resp/writer.h"
#include "socket.h"
#include "tls.h"

namespace rdbkit::net {

namespace {

// Masking a short password inside the server's own words would give it away.
std::string masked(std::string text, const std::string& password) {
  constexpr std::size_t kShortestUnusual = 8;
  const auto is_letter = [&](std::size_t at) {
    return at < text.size() && std::isalpha(byte_at(&text[at])) != 0;
  };
  for (std::size_t at = 0; !password.empty() && (at = text.find(password, at)) != std::string::npos; ++at) {
    if (password.size() < kShortestUnusual && (is_letter(at - 1) || is_letter(at + password.size())))
      continue;
    text.replace(at, password.size(), "***");
    at += 2;
  }
  return text;
}

}  // namespace

Connection::Connection(Endpoint endpoint, LinkSettings settings, const Stop& stop)
    : endpoint_(std::move(endpoint)), settings_(std::move(settings)), stop_(stop) {
  open();
}

void Connection::open() {
  unsent_.clear();
  received_.clear();
  set_window(received_.view(), 0, false);
  auto socket = std::make_unique<Socket>(endpoint_, settings_, stop_);
  socket_ = socket.get();
  transport_ =
      settings_.uses_tls ? start_tls(std::move(socket), endpoint_.host, settings_.tls) : std::move(socket);
  try {
    log_in();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link || settings_.uses_tls || offset() + buffered() > 0) throw;
    fail(ErrorKind::link, "{} before its first reply; if it expects TLS, the scheme is rediss",
         error.cause());
  }
}

Connection::Connection(io::File accepted, LinkSettings settings, const Stop& stop)
    : endpoint_(address_of(accepted.descriptor(), End::remote)),
      settings_(std::move(settings)),
      stop_(stop),
      transport_(std::make_unique<Socket>(std::move(accepted), settings_, stop)),
      socket_(static_cast<Socket*>(transport_.get())) {
  set_window(received_.view(), 0, false);
}

Connection::~Connection() = default;

void Connection::read_in_bulk() { socket_->read_in_bulk(); }

void Connection::log_in() {
  const auto& [user, password] = settings_.credentials;
  if (user || password) {
    const resp::Reply reply =
        user ? call({"AUTH", *user, password.value_or("")}) : call({"AUTH", password.value_or("")});
    // The first is the wording from Redis 6 on, and the second before.
    const bool needs_none =
        reply.text.contains("without any password configured") || reply.text.contains("no password is set");
    if (reply.is_error() && !needs_none)
      fail_reply("the login", reply, password ? "" : "; a password follows a colon, as in :PASSWORD@HOST");
  }
  if (!settings_.client_name.empty()) call({"CLIENT", "SETNAME", settings_.client_name});
  // PING may be denied to a user who can do all that we need.
  const resp::Reply reply = call({"PING"});
  if (reply.is_error("NOAUTH"))
    fail_reply("PING", reply,
               fmt::format("; give the password in the URI or in {}", settings_.password_variable));
  if (reply.is_error("DENIED") || reply.text.starts_with("ERR max number"))
    fail_reply("the connection", reply);
}

void Connection::send(Words words) {
  resp::begin_command(unsent_, words.size());
  for (const std::string_view word : words) resp::write_argument(unsent_, word);
}

resp::Reply Connection::receive() {
  try {
    return resp::read_reply(*this);
  } catch (Error& error) {
    error.locate({.source = name()});
    throw;
  }
}

resp::Reply Connection::call(WordList words) {
  send(words);
  return receive();
}

resp::Reply Connection::ask(WordList words) {
  // Once may be an accident.
  for (int left = 2; left > 0; --left) {
    try {
      return call(words);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::link) throw;
    }
    open();
  }
  return resp::Reply::error("ERR unknown command: it hangs up");
}

std::vector<resp::Reply> Connection::ask_all(std::initializer_list<WordList> commands) {
  std::vector<resp::Reply> replies(commands.size());
  try {
    for (const WordList words : commands) send(words);
    for (resp::Reply& reply : replies) reply = receive();
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
    open();
    std::ranges::transform(commands, replies.begin(), [&](WordList words) { return ask(words); });
  }
  return replies;
}

resp::Reply Connection::require(WordList words) {
  resp::Reply reply = call(words);
  if (reply.is_error()) fail_reply(*words.begin(), reply);
  return reply;
}

Error Connection::refusal(std::string_view command, const resp::Reply& reply, std::string_view advice,
                          const Place& place) const {
  const std::string text = reply.is_error() ? masked(reply.text, settings_.credentials.password.value_or(""))
                                            : "an unexpected reply";
  std::string_view said = resp::without_arguments(text);
  if (!advice.empty() && said.ends_with('.')) said.remove_suffix(1);
  return {is_passing(reply) ? ErrorKind::link : ErrorKind::refused,
          fmt::format("{} refused {}: {}{}", name(), command, said, advice), place};
}

std::string Connection::info(std::string_view section, std::string_view field) {
  return std::string(info_field(call({"INFO", section}).text, field));
}

void Connection::write(std::string_view commands) {
  if (!unsent_.empty()) transport_->write(unsent_.view());
  unsent_.clear();
  if (!commands.empty()) transport_->write(commands);
}

bool Connection::has_input(std::chrono::milliseconds timeout) {
  flush();
  return buffered() > 0 || transport_->holds_input() ||
         stop_.wait_for(socket_->descriptor(), Stop::Event::readable, timeout);
}

std::string Connection::local_address() const { return address_of(socket_->descriptor(), End::local).host; }

void Connection::refill(std::size_t size) {
  flush();
  const std::uint64_t begin = offset();
  received_.drop_front(received_.size() - buffered());
  while (received_.size() < size) {
    stop_.check();
    const std::size_t wanted =
        rate_limit_ != nullptr ? rate_limit_->step(limits::kBatchBytes) : limits::kBatchBytes;
    char* const to = received_.reserve(wanted);
    set_window(received_.view(), begin, false);
    const std::size_t got = transport_->read(to, wanted);
    received_.commit(to + got);
    set_window(received_.view(), begin, false);
    if (rate_limit_ != nullptr) rate_limit_->spend(got, stop_);
  }
}

bool is_passing(const resp::Reply& reply) {
  constexpr auto kCodes = std::to_array<std::string_view>(
      {"LOADING", "NOMASTERLINK", "MASTERDOWN", "BUSY", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK"});
  return std::ranges::any_of(kCodes, [&](std::string_view code) { return reply.is_error(code); });
}

}  // namespace rdbkit::net
