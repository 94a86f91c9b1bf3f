#include "staging.h"

#include "rdbkit/convert/command.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::target {
namespace {

using namespace std::chrono_literals;
using resp::Reply;

constexpr std::string_view kLifeMs = "300000";
constexpr std::string_view kExpired = "TRYAGAIN the staging key expired before it was whole";

// The last byte comes first, so that the server allocates once.
struct StringRanges : rdb::Visitor {
  StringRanges(Outlet& outlet, PaddedView name) : out(outlet), key(name) {}
  void member(const rdb::Element& value) {
    if (value.size() == 0) return convert::write_command(out, "set", key, "");
    convert::write_command(out, "setrange", key, value.size() - 1, "?");
    std::uint64_t offset = 0;
    value.for_each_chunk([&](PaddedView chunk) {
      for (std::size_t done = 0; done < chunk.size(); done += limits::kBatchBytes) {
        convert::write_command(out, "setrange", key, offset + done, chunk.substr(done, limits::kBatchBytes));
      }
      offset += chunk.size();
    });
  }

  Outlet& out;
  PaddedView key;
};

}  // namespace

Staging::Staging(const Item& item, Crew& crew, KeyCommands& commands, net::Connection& server,
                 ChunkHandler send)
    : item_(item),
      crew_(crew),
      commands_(commands),
      server_(server),
      send_(std::move(send)),
      name_(name(item.lost_links)),
      remove_verb_(crew.abilities.remove_verb()) {}

// Commands that were on their way when a link was lost may still arrive, so the next try has another name.
std::string Staging::name(unsigned lost_links) const {
  return convert::staging_name(item_.key->key) + (lost_links == 0 ? "" : fmt::format(":{}", lost_links));
}

Reply Staging::run() {
  try {
    for (unsigned earlier = 0; earlier <= item_.lost_links; ++earlier) {
      server_.send({remove_verb_, name(earlier)});
      expected_.push_back(false);
    }
    read_replies(0);
    build();
    if (!renewed_) return {.kind = Reply::Kind::integer, .text = {}, .number = -1, .items = {}};
    server_.send({"PTTL", name_.view()});
    expected_.push_back(true);
    read_replies(0);
    return rename();
  } catch (Refusal& refusal) {
    return Reply::error(std::move(refusal.text));
  }
}

void Staging::build() {
  Outlet out(limits::kBatchBytes, [&](PaddedView chunk) { pass(chunk); });
  const rdb::Record& key = *item_.key;
  if (key.type == rdb::Type::string) {
    StringRanges ranges(out, name_.view());
    walk(key, commands_.scratch(), ranges);
  } else {
    rdb::LossCounts counted_before;
    convert::Rebuilder(out, commands_.scratch(), crew_.servers.settings().batch_size)
        .write({key, {}, name_.view(), commands_.target(), counted_before});
  }
  out.flush();
}

void Staging::pass(PaddedView chunk) {
  constexpr std::size_t kMaxUnread = 4096;
  const bool is_due = !renewed_ || std::chrono::steady_clock::now() - *renewed_ > 1s;
  // The key gets its TTL in the transaction that makes it.
  if (!renewed_ && cutter_.is_between_commands() && crew_.abilities.has_transactions) {
    server_.send({"MULTI"});
    expected_.push_back(false);
  }
  if (is_due) {
    const std::size_t size = cutter_.take(chunk);
    send_(chunk.slice(0, size));
    chunk = chunk.slice(size, chunk.size() - size);
    if (cutter_.is_between_commands()) end_command();
  }
  expected_.insert(expected_.end(), cutter_.count(chunk), false);
  send_(chunk);
  read_replies(kMaxUnread);
}

// Had the key expired meanwhile, a command would have made it anew, without a TTL and without its start.
void Staging::end_command() {
  expected_.push_back(false);
  const bool is_queued = !renewed_ && crew_.abilities.has_transactions;
  if (renewed_) {
    server_.send({"PTTL", name_.view()});
    expected_.push_back(true);
  }
  server_.send({"PEXPIRE", name_.view(), kLifeMs});
  expected_.push_back(!is_queued);
  if (is_queued) {
    server_.send({"EXEC"});
    expected_.push_back(false);
  }
  renewed_ = std::chrono::steady_clock::now();
}

void Staging::read_replies(std::size_t leaving) {
  for (; expected_.size() > leaving; expected_.pop_front()) {
    const Reply reply = server_.receive();
    if (const Reply* error = reply.first_error()) throw Refusal{error->text};
    if (expected_.front() && reply.number <= 0) throw Refusal{std::string(kExpired)};
  }
}

Reply Staging::rename() {
  const PaddedView key = item_.key->key;
  const std::int64_t deadline = commands_.deadline_of(*item_.key);
  const bool is_atomic = crew_.abilities.has_transactions;
  if (is_atomic) server_.send({"MULTI"});
  // RENAME would free the old value while everyone waits.
  if (item_.replaces && is_atomic) server_.send({remove_verb_, key});
  if (deadline == 0) {
    server_.send({"PERSIST", name_.view()});
  } else {
    server_.send({"PEXPIREAT", name_.view(), std::to_string(deadline)});
  }
  server_.send({item_.replaces ? "RENAME" : "RENAMENX", name_.view(), key});
  server_.send({remove_verb_, name_.view()});
  Reply replies;
  if (is_atomic) {
    expected_.assign(item_.replaces ? 5 : 4, false);
    server_.send({"EXEC"});
    read_replies(0);
    replies = server_.receive();
  } else {
    for (int left = 3; left > 0; --left) replies.items.push_back(server_.receive());
  }
  const Reply* const error = replies.first_error();
  // Its own deadline may have passed by now.
  if (error != nullptr && (deadline == 0 || error->text != "ERR no such key")) throw Refusal{error->text};
  const std::int64_t renamed = item_.replaces ? 1 : replies[1].number;
  return {.kind = Reply::Kind::integer, .text = {}, .number = error != nullptr ? -1 : renamed, .items = {}};
}

void Staging::clean_up(const net::Endpoint& endpoint) const noexcept {
  try {
    const Stop never;
    net::LinkSettings link = crew_.servers.settings().uri.link;
    link.connect_timeout = link.read_timeout = 500ms;
    net::Connection server(endpoint, link, never);
    if (item_.key->db != 0) server.require({"SELECT", std::to_string(item_.key->db)});
    // What we had sent may still be running, and would make the key anew.
    for (int quiet_looks = 0, looks = 0; quiet_looks < 2 && looks < 50; ++looks) {
      quiet_looks = server.require({remove_verb_, name_.view()}).number == 0 ? quiet_looks + 1 : 0;
      never.sleep(20ms);
    }
  } catch (const std::exception&) {
    return;  // Its TTL removes it.
  }
}

}  // namespace rdbkit::target
