#pragma once

#include "rdbkit/io/spooled_pipe.h"
#include "rdbkit/net/connection.h"

namespace rdbkit::source {

/// Asks for one snapshot as a replica would, and writes its bytes. It never acknowledges anything, so the
/// server does not count us for WAIT.
void download_snapshot(net::Connection& server, const net::LinkSettings& link,
                       const io::SpooledPipe::Write& write, const Stop& stop);

/// A source's answer to a replica that will follow its stream.
struct StreamStart {
  bool has_snapshot = false;
  /// Empty if it is still the same.
  std::string replid;
  /// Of the snapshot.
  std::uint64_t offset = 0;
};

/// Asks for the stream from `offset` of the history `replid`; without that, for a snapshot and what follows.
[[nodiscard]] StreamStart start_stream(net::Connection& server, const net::LinkSettings& link,
                                       const std::string& replid, std::uint64_t offset, const Stop& stop);
/// Reads the snapshot that was announced, and not a byte more.
void receive_snapshot(net::Connection& server, const io::SpooledPipe::Write& write);

/// Repeats a command for as long as the server says that it is not ready, within the link's patience.
resp::Reply call_when_ready(net::Connection& server, net::Connection::WordList words,
                            const net::LinkSettings& link, const Stop& stop,
                            resp::Reply (*read)(io::Cursor&) = resp::read_reply);

}  // namespace rdbkit::source
