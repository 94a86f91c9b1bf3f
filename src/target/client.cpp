#include "rdbkit/target/client.h"

#include <utility>

namespace rdbkit::target {

using resp::Reply;

void Client::retry_until_done(const std::function<bool(bool)>& step) {
  Backoff backoff = session_.make_backoff();
  for (bool is_last_try = false;; is_last_try = !backoff.pause(stop())) {
    try {
      if (step(is_last_try)) return;
    } catch (const Error& error) {
      session_.recover_or_rethrow(error, backoff);
      if (is_last_try) throw;
    }
  }
}

void Client::retry(const std::function<void()>& action) {
  retry_until_done([&](bool /*is_last_try*/) {
    action();
    return true;
  });
}

Reply Client::call(std::size_t server, net::Connection::Words words) {
  Reply reply;
  retry_until_done([&](bool is_last_try) {
    at(server).send(words);
    reply = at(server).receive();
    return session_.check_reply(reply, server) != ReplyKind::transient || is_last_try;
  });
  return reply;
}

Reply Client::require(std::size_t server, net::Connection::WordList words) {
  Reply reply = call(server, words);
  if (reply.is_error()) at(server).fail_reply(*words.begin(), reply);
  return reply;
}

Reply Client::require_for_key(std::vector<std::string> words) {
  const std::uint16_t slot = slot_of(words.at(1));
  const Request request = {slot, std::move(words)};
  return std::move(require_all({&request, 1}).front());
}

std::vector<Reply> Client::require_all(std::span<const Request> requests) {
  struct Pending {
    std::size_t index;
    Servers::Redirect way;
  };
  std::vector<Reply> replies(requests.size());
  std::vector<Pending> pending;
  pending.reserve(requests.size());
  for (std::size_t index = 0; index < requests.size(); ++index)
    pending.push_back({index, {servers().owner(requests[index].slot), false}});

  retry_until_done([&](bool is_last_try) {
    std::vector<Pending> again;
    for (const auto& [index, way] : pending) {
      if (way.needs_asking) at(way.server).send({"ASKING"});
      at(way.server)
          .send(std::vector<std::string_view>(requests[index].words.begin(), requests[index].words.end()));
    }
    for (const auto& [index, way] : pending) {
      net::Connection& server = at(way.server);
      if (way.needs_asking) static_cast<void>(server.receive());
      const Reply& reply = replies[index] = server.receive();
      if (!reply.is_error()) continue;
      const auto route = session_.route_retry(reply, way.server, requests[index].slot);
      if (is_last_try || !route) server.fail_reply(requests[index].words.front(), reply);
      again.push_back({index, *route});
    }
    pending = std::move(again);
    return pending.empty();
  });
  return replies;
}

}  // namespace rdbkit::target
