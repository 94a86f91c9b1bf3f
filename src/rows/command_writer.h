#pragma once

#include <span>

#include "rdbkit/resp/writer.h"
#include "rdbkit/rows/row.h"
#include "rdbkit/target/pipeline.h"

namespace rdbkit::rows {

/// Builds the commands of consecutive records.
class CommandWriter {
 public:
  using Group = target::CommandList::Group;
  using Words = std::span<const std::string_view>;

  void begin_record(std::uint64_t line);
  /// Returns whether the record has any command.
  bool end_record();
  /// Takes back what the record has added.
  void cancel_record();
  /// Leaves the writer empty.
  [[nodiscard]] target::CommandList take();

  /// The commands that follow concern `key`. The group's traits may be changed until the next one begins.
  Group& begin_group(std::string_view key, std::uint32_t db);
  /// Each argument is text or an integer.
  template <typename... Arguments>
  void write(Words more, const Arguments&... arguments) {
    resp::begin_command(list_.bytes, sizeof...(arguments) + more.size());
    (resp::write_argument(list_.bytes, arguments), ...);
    for (const std::string_view word : more) resp::write_argument(list_.bytes, word);
    ++list_.groups.back().commands;
    list_.groups.back().end = list_.bytes.size();
  }
  template <typename... Arguments>
  void command(const Arguments&... arguments) {
    write({}, arguments...);
  }

  /// Writes `verb key items...` as the record's one command, or adds the items to that of the record before.
  /// A server takes one long command several times faster than many short ones.
  void add_items(std::string_view verb, std::string_view key, std::uint32_t db, Words items,
                 bool is_repeatable);

 private:
  void close_run();

  target::CommandList list_;
  std::uint64_t line_ = 0;
  std::size_t first_group_ = 0;

  /// The command that is still growing.
  std::string run_key_;
  std::string_view run_verb_;
  Buffer run_items_;
  std::size_t run_size_ = 0;
  Group run_;
  bool has_added_ = false;
};

}  // namespace rdbkit::rows
