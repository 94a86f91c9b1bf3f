// After PSYNC come `+FULLRESYNC id offset` and then either `$<size>` with that many bytes, or, from a server
// that does not use its disk, `$EOF:<40 bytes>`, the dump, and the same 40 bytes. SYNC skips the first line.
// Bare newlines may precede both lines.

#include "psync.h"

#include <cstring>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

using namespace std::chrono_literals;
using resp::Reply;

constexpr std::string_view kMarkPrefix = "$EOF:";
constexpr std::size_t kMarkBytes = 40;

// Leaves a line that begins the snapshot as its text.
Reply read_sync_line(io::Cursor& in) {
  while (*in.peek(1) == '\n') in.skip(1);
  if (*in.peek(1) != '$') return resp::read_reply(in);
  Reply reply;
  reply.kind = Reply::Kind::bulk;
  reply.text = resp::read_line(in);
  return reply;
}

void announce(net::Connection& server) {
  // Each may be refused. Without `eof` the server overwrites its own dump file, and without `version`
  // Valkey 9 drops the link at the first hash with a field TTL. No port is announced, so that Sentinel
  // does not take us for a server.
  for (const auto& [name, value] : {std::pair("capa", "eof"), {"capa", "psync2"}, {"version", "9.1.0"}}) {
    server.call({"REPLCONF", name, value});
  }
}

bool is_forbidden(const Reply& reply) { return reply.is_error() && !net::is_passing(reply); }

std::string request_snapshot(net::Connection& server, const net::LinkSettings& link, const Stop& stop) {
  Reply reply = call_when_ready(server, {link.psync_command, "?", "-1"}, link, stop, read_sync_line);
  if (is_forbidden(reply)) {
    const Reply refusal = {.kind = reply.kind, .text = reply.text, .items = {}};
    try {
      reply = call_when_ready(server, {"SYNC"}, link, stop, read_sync_line);
    } catch (const Error& error) {
      // Proxies hang up on what they do not know.
      if (error.kind() != ErrorKind::link) throw;
    }
    if (is_forbidden(reply)) {
      server.fail_reply(
          "PSYNC", refusal,
          "; --scan reads the keys one by one, though not from one instant, and --psync-command names "
          "a PSYNC that was renamed");
    }
  }
  if (reply.kind == Reply::Kind::status && reply.text.starts_with("FULLRESYNC"))
    reply = read_sync_line(server);
  if (reply.kind != Reply::Kind::bulk) server.fail_reply("PSYNC", reply);
  return reply.text;
}

void copy_up_to(std::string_view mark, io::Cursor& in, const io::SpooledPipe::Write& write) {
  while (true) {
    const char* const bytes = in.peek(mark.size());
    const auto* found = static_cast<const char*>(::memmem(bytes, in.buffered(), mark.data(), mark.size()));
    // The last bytes may be the start of the mark.
    const std::size_t size =
        found != nullptr ? static_cast<std::size_t>(found - bytes) : in.buffered() - mark.size() + 1;
    write({in.take(size), size});
    if (found != nullptr) return in.skip(mark.size());
  }
}

void copy_snapshot(const std::string& line, net::Connection& server, const io::SpooledPipe::Write& write) {
  const std::uint64_t begin = server.offset();
  try {
    if (line.starts_with(kMarkPrefix) && line.size() == kMarkPrefix.size() + kMarkBytes) {
      copy_up_to(std::string_view(line).substr(kMarkPrefix.size()), server, write);
    } else if (const auto size = parse_number<std::uint64_t>(line.substr(line.empty() ? 0 : 1))) {
      server.stream(*size, write);
    } else {
      fail(ErrorKind::corrupt, "\"{}\" does not begin a snapshot", printable_key(line));
    }
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::link) throw;
    fail(ErrorKind::link, "{}, {} bytes into its snapshot", error.cause(),
         server.offset() + server.buffered() - begin);
  }
}

}  // namespace

Reply call_when_ready(net::Connection& server, net::Connection::WordList words, const net::LinkSettings& link,
                      const Stop& stop, Reply (*read)(io::Cursor&)) {
  constexpr auto kPause = 200ms;
  for (auto waited = 0ms;; waited += kPause) {
    server.send(words);
    Reply reply = read(server);
    if (!net::is_passing(reply) || (link.read_timeout > 0ms && waited >= link.read_timeout)) return reply;
    stop.sleep(kPause);
  }
}

void download_snapshot(net::Connection& server, const net::LinkSettings& link,
                       const io::SpooledPipe::Write& write, const Stop& stop) {
  announce(server);
  server.call({"REPLCONF", "rdb-only", "1"});
  const std::string line = request_snapshot(server, link, stop);
  server.read_in_bulk();
  copy_snapshot(line, server, write);
}

StreamStart start_stream(net::Connection& server, const net::LinkSettings& link, const std::string& replid,
                         std::uint64_t offset, const Stop& stop) {
  constexpr std::string_view kAdvice =
      "; a stream needs +psync +replconf +ping. Without those, rmt --scan copies the keys once";
  if (const Reply reply = server.call({"REPLCONF", "capa", "eof"}); reply.is_error("NOPERM"))
    server.fail_reply("PSYNC's REPLCONF", reply, kAdvice);
  announce(server);
  const Reply reply = call_when_ready(
      server,
      {link.psync_command, replid.empty() ? "?" : replid, replid.empty() ? "-1" : std::to_string(offset + 1)},
      link, stop, read_sync_line);
  const std::vector<std::string_view> words = split(reply.text, " ");
  if (reply.kind == Reply::Kind::status && reply.text.starts_with("CONTINUE"))
    return {false, std::string(words.size() > 1 ? words[1] : "")};
  const auto start =
      words.size() == 3 && words[0] == "FULLRESYNC" ? parse_number<std::uint64_t>(words[2]) : std::nullopt;
  if (!start) server.fail_reply("PSYNC", reply, is_forbidden(reply) ? kAdvice : "");
  return {true, std::string(words[1]), *start};
}

void receive_snapshot(net::Connection& server, const io::SpooledPipe::Write& write) {
  copy_snapshot(read_sync_line(server).text, server, write);
}

}  // namespace rdbkit::source
