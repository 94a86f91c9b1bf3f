#pragma once

#include "json.h"
#include "numbers.h"
#include "times.h"

namespace rdbkit::rows {

/// What Embulk makes of a record before `key_to_redis` joins it.
struct EmbulkColumns {
  enum class Type : std::uint8_t { string, integer, real, boolean, timestamp, json };

  struct Column {
    std::string name;
    Type type;
    std::optional<TimeFormat> format;
  };
  /// An `expand_json` filter.
  struct Expansion {
    std::string column;
    /// From the JSON to the object that has the members: empty, or such as `a.b.`.
    std::string root;
    std::vector<Column> columns;
    bool keeps_column;
  };
  struct Part {
    std::string name;
    bool is_json_member;
  };

  /// If set, the whole record is the one JSON column of this name.
  std::optional<std::string> record_column;
  std::vector<Column> columns;
  std::optional<std::string> null_text;
  std::vector<Expansion> expansions;
  std::vector<Part> parts;
  std::optional<TimeFormat> time_format;
};

/// Replaces a record's fields by the parts of its member, each named by its place from 0. For one thread.
class EmbulkStep {
 public:
  EmbulkStep(std::shared_ptr<const EmbulkColumns> columns, NumberReader& numbers)
      : columns_(std::move(columns)), numbers_(&numbers) {}

  void operator()(Row& row, Arena& arena);

 private:
  void add_typed(const EmbulkColumns::Column& column, const Node* value, Arena& arena);
  [[nodiscard]] const Node* find_member(std::string_view name) const;

  std::shared_ptr<const EmbulkColumns> columns_;
  NumberReader* numbers_;
  std::shared_ptr<JsonParser> parser_ = std::make_shared<JsonParser>();
  Row typed_;
};

}  // namespace rdbkit::rows
