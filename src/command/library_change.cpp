#include "rdbkit/command/library_change.h"

#include "rdbkit/base/error.h"
#include "rdbkit/rdb/primitives.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/rdb/string_reader.h"

namespace rdbkit::command {

LibraryChange LibraryChange::parse(const resp::Command& command) {
  LibraryChange change;
  const std::string action = command.word(1);
  change.deletes_all = action == "flush" || (action == "restore" && command.word(3) == "flush");
  if (action == "delete") change.deleted_name = command.text(2);
  if (action == "load") change.loaded_codes.push_back(command.text(command.size() - 1));
  if (action != "restore") return change;

  const PaddedView payload = command.view(2);
  Buffer window;
  Buffer code;
  io::RangeCursor in(
      io::ByteRange(payload.slice(0, payload.size() - std::min(payload.size(), rdb::kPayloadFooterBytes))),
      window);
  while (!in.at_end()) {
    if (const std::uint8_t opcode = in.byte(); opcode != rdb::opcode::kLibrary)
      fail(ErrorKind::corrupt, "its payload has opcode {}, expected {}", opcode, rdb::opcode::kLibrary);
    change.loaded_codes.emplace_back(rdb::copy_string(in, code));
  }
  return change;
}

void LibraryChange::remove_unloadable(const convert::Target& target, rdb::LossCounts& losses) {
  std::erase_if(loaded_codes, [&](const std::string& code) { return !target.admits_library(code, losses); });
  if (!target.dialect.has_libraries()) *this = {};
}

}  // namespace rdbkit::command
