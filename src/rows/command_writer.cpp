#include "command_writer.h"

#include <utility>

namespace rdbkit::rows {

void CommandWriter::begin_record(std::uint64_t line) {
  line_ = line;
  first_group_ = list_.groups.size();
  has_added_ = false;
}

bool CommandWriter::end_record() {
  if (has_added_) return true;
  if (list_.groups.size() > first_group_ && list_.groups.back().commands == 0) list_.groups.pop_back();
  if (list_.groups.size() == first_group_) return false;
  list_.groups.back().ends_records = true;
  return true;
}

void CommandWriter::cancel_record() {
  list_.groups.resize(first_group_);
  list_.bytes.truncate(list_.groups.empty() ? 0 : list_.groups.back().end);
}

target::CommandList CommandWriter::take() {
  close_run();
  return std::exchange(list_, {});
}

CommandWriter::Group& CommandWriter::begin_group(std::string_view key, std::uint32_t db) {
  if (list_.groups.size() > first_group_ && list_.groups.back().commands == 0) list_.groups.pop_back();
  return list_.groups.emplace_back(
      Group{.end = list_.bytes.size(), .db = db, .slot = slot_of(key), .line = line_});
}

void CommandWriter::add_items(std::string_view verb, std::string_view key, std::uint32_t db, Words items,
                              bool is_repeatable) {
  constexpr std::uint32_t kMostRecords = 256;
  if (run_size_ > 0 &&
      (key != run_key_ || run_.records == kMostRecords || run_items_.size() > limits::kBatchBytes))
    close_run();
  if (run_size_ == 0) {
    run_verb_ = verb;
    run_key_ = key;
    run_ = {.commands = 1,
            .db = db,
            .slot = slot_of(key),
            .is_repeatable = is_repeatable,
            .ends_records = true,
            .records = 0,
            .line = line_};
  }
  for (const std::string_view item : items) resp::write_argument(run_items_, item);
  run_size_ += items.size();
  ++run_.records;
  has_added_ = true;
}

void CommandWriter::close_run() {
  if (run_size_ == 0) return;
  resp::begin_command(list_.bytes, 2 + std::exchange(run_size_, 0));
  resp::write_argument(list_.bytes, run_verb_);
  resp::write_argument(list_.bytes, run_key_);
  list_.bytes.append(run_items_.view());
  run_items_.clear();
  run_.end = list_.bytes.size();
  list_.groups.push_back(run_);
}

}  // namespace rdbkit::rows
