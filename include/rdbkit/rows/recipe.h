#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

class NumberReader;

/// Text made of a prefix and the values of some fields: a key, or a member.
struct Joining {
  std::optional<std::string> prefix;
  std::vector<std::string> fields;
  std::string separator = ":";
  /// Embulk's way: absent fields are left out, and numbers are as Java prints them.
  bool is_embulks = false;
  bool as_md5 = false;

  [[nodiscard]] bool empty() const { return !prefix && fields.empty(); }
};

/// One command that every record becomes. Each verb reads only the settings that concern it.
struct CommandSettings {
  enum class Format : std::uint8_t { json, xml, raw };

  /// Whether the verb adds members to a collection.
  [[nodiscard]] bool needs_member() const;

  std::string verb;
  Joining key;
  Joining member;
  bool removes_used_fields = false;
  bool ignores_missing = false;
  std::vector<std::string> included;
  std::vector<std::string> excluded;

  /// Names of fields.
  std::optional<std::string> field;
  std::optional<std::string> value;
  std::optional<std::string> score;
  std::optional<std::string> longitude;
  std::optional<std::string> latitude;
  std::optional<std::string> path;
  std::optional<std::string> ttl;
  std::optional<std::string> timestamp;
  std::optional<std::string> payload;
  /// Each label with its field.
  std::vector<std::pair<std::string, std::string>> labels;

  bool replaces = false;
  Format format = Format::json;
  std::optional<std::string> root;
  std::optional<std::string> default_score;
  std::optional<std::uint64_t> max_length;
  bool trims_roughly = false;
  std::optional<std::int64_t> default_ttl_ms;
  bool is_absolute = false;
  std::string on_duplicate = "LAST";
  std::optional<std::int64_t> retention_ms;
  bool increments = false;
};

/// Keeps the records whose member is in a set of the target, or those whose member is not.
struct SetFilter {
  std::string set;
  bool keeps_members;
  Joining member;
};

/// What becomes of each record.
struct Recipe {
  using Assignments = std::vector<std::pair<std::string, std::string>>;
  using Step = std::function<void(Row&, Arena&)>;

  /// If set, it makes a step that comes first, for one thread. That gives the record other fields altogether.
  std::function<Step(NumberReader&)> make_first_step{};
  Assignments variables;
  Assignments expressions;
  Assignments regexes;
  std::vector<std::string> filters;
  std::vector<SetFilter> set_filters;
  std::vector<CommandSettings> commands;
  std::string date_format = "yyyy-MM-dd'T'HH:mm:ss.SSSZ";
  std::optional<char> decimal_separator;
  std::uint32_t db = 0;
};

}  // namespace rdbkit::rows
