#pragma once

#include "dump_window.h"
#include "rdbkit/rdb/dump_reader.h"

/// What surrounds a dump's records: `REDIS` and 4 digits or `VALKEY` and 3 before them, and from
/// version 5 a checksum after them.
namespace rdbkit::rdb {

/// Sets the family and version of `info`.
void read_header(DumpWindow& in, DumpInfo& info);

/// Looks at the end of a file for a checksum. A false answer only costs time.
[[nodiscard]] bool ends_with_checksum(const io::ByteSource::Seekable& file, int version);

[[nodiscard]] bool begins_commands(std::string_view bytes);
[[nodiscard]] bool ends_with_command(const io::ByteSource::Seekable& file);

/// Reads what follows the end opcode into `trailer`, up to any commands, and throws an Error if that shows
/// damage. Without a checksum, commands may follow only a dump that says it `is_aof_base`.
[[nodiscard]] Ending read_ending(DumpWindow& in, int version, bool is_aof_base, std::string& trailer);

}  // namespace rdbkit::rdb
