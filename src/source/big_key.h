#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "key_fetcher.h"
#include "rdbkit/rdb/dialect.h"
#include "scan.h"

/// DUMP of a big key would stall the server, so it is read with ordinary commands, a page at a time.
namespace rdbkit::source {

/// The memory that each key takes; where the server will not say, a guess from its length.
[[nodiscard]] std::vector<std::uint64_t> estimate_sizes(net::Connection& server,
                                                        const std::vector<std::string>& keys);

struct BigKey {
  const ScanJob& job;
  KeyFetcher& fetcher;
  const rdb::Dialect& dialect;
  const std::string& name;
  std::uint64_t size_in_bytes;

  /// The reply to a command on the key. Throws Unreadable if the server will not run it.
  [[nodiscard]] resp::Reply ask(net::Connection::WordList words) const;
  /// How many of `length` elements to ask for at once.
  [[nodiscard]] std::uint64_t page_size(std::int64_t length) const;
};

/// Thrown where only DUMP will do.
struct Unreadable {};

/// A value whose items are on disk, since their count must be written before them.
struct StagedValue {
  rdb::Encoding encoding = rdb::Encoding::string;
  Buffer head;
  Buffer tail;
  bool is_empty = false;
};

/// Reads a stream of about `length` entries into `items`.
[[nodiscard]] StagedValue stage_stream(const BigKey& key, std::int64_t length, Buffer& items);

/// Writes the key as a record, unless it is gone. Returns false, having written nothing, if it needs DUMP.
[[nodiscard]] bool copy_in_pieces(const BigKey& key, Buffer& out);

}  // namespace rdbkit::source
