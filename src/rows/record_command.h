#pragma once

#include "command_writer.h"
#include "joiner.h"
#include "numbers.h"

namespace rdbkit::rows {

/// Writes one of a recipe's commands for each record, on one thread.
class RecordCommand {
 public:
  /// Throws a usage Error if a setting that the verb needs is missing.
  RecordCommand(CommandSettings settings, const Recipe& recipe, NumberReader& numbers, FieldNames& names);

  /// Throws an Error for a bad record.
  void write(const Row& row, Arena& arena, CommandWriter& out, Remarks& remarks);

 private:
  using Writer = void (RecordCommand::*)();

  [[nodiscard]] static Writer writer_for(std::string_view verb);
  void check() const;

  void hset();
  void set();
  void json_set();
  void add_members();
  void zadd();
  void geoadd();
  void xadd();
  void expire();
  void del();
  void ts_add();
  void ft_sugadd();

  /// nullptr if it is not asked for, or missing and may be.
  [[nodiscard]] const Node* find(const std::optional<std::string>& field, bool has_default = false) const;
  [[nodiscard]] std::string_view score() const;
  [[nodiscard]] bool is_stored(std::string_view name) const;
  void add_flattened();
  void keep_stored(const Node& node, const std::string& path, Row& kept) const;
  [[nodiscard]] PaddedView document();
  void send_items(std::string_view verb, bool is_repeatable);
  void send(std::string_view verb, bool is_repeatable);

  CommandSettings settings_;
  std::uint32_t db_;
  NumberReader& numbers_;
  /// Whether the record has no other command, so that this one may be shared with other records.
  bool is_alone_;
  Writer writer_;
  std::string verb_;
  Joiner key_joiner_;
  Joiner member_joiner_;

  /// The rest holds for one record.
  const Row* row_ = nullptr;
  Arena* arena_ = nullptr;
  CommandWriter* out_ = nullptr;
  std::string_view key_;
  std::vector<std::string_view> members_;
  std::vector<std::string_view> words_;
  Buffer document_;
};

}  // namespace rdbkit::rows
