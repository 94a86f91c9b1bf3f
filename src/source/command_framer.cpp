#include "command_framer.h"

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/resp/reader.h"

namespace rdbkit::source {
namespace {

using Kind = rdb::Record::Kind;

std::string read_word(io::Cursor& in) {
  constexpr std::uint64_t kMaxBytes = 256;
  const std::uint64_t size = resp::read_size(in, '$');
  if (size > kMaxBytes) fail(ErrorKind::corrupt, "a command's name claims {} bytes", size);
  std::string word = lower_case({in.take(size), size});
  resp::read_bulk_end(in);
  return word;
}

}  // namespace

void CommandFramer::parse(io::Cursor& in, rdb::Record& record, Arena& arena) {
  record.kind = Kind::hint;
  if (*in.peek(1) == '#') {
    static_cast<void>(resp::read_line(in));
    return;
  }
  const std::uint64_t count = resp::read_size(in, '*');
  if (count == 0) fail(ErrorKind::corrupt, "a command is empty");
  const std::string name = read_word(in);
  if (name == "select" && count == 2) {
    const auto db = parse_number<std::int32_t>(read_word(in));
    if (!db || *db < 0) fail(ErrorKind::corrupt, "SELECT names no database");
    record.kind = Kind::select_db;
    record.db = static_cast<std::uint64_t>(*db);
    return;
  }
  for (std::uint64_t left = count - 1; left > 0; --left) {
    in.skip(resp::read_size(in, '$'));
    resp::read_bulk_end(in);
  }
  record.kind = Kind::command;
  record.key = arena.store(name);
  if (name == "multi" || name == "exec") in_transaction_ = name == "multi";
}

}  // namespace rdbkit::source
