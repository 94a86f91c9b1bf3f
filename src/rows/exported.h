#pragma once

#include "command_writer.h"
#include "rdbkit/rows/mapper.h"

namespace rdbkit::rows {

/// An object in a record of an export, as JSON or XML gives it. All members throw an Error for a bad record.
class Exported {
 public:
  Exported(Node::Range members, bool is_base64, Arena& arena)
      : members_(members), is_base64_(is_base64), arena_(arena) {}

  [[nodiscard]] bool has(std::string_view name) const;
  /// A key's own bytes.
  [[nodiscard]] PaddedView data(std::string_view name) const { return data_in(member(name)); }
  [[nodiscard]] PaddedView data_in(const Node& node) const;
  /// Text that needs no base64, and that a server will check: an id, a score, a count.
  [[nodiscard]] PaddedView word(std::string_view name) const;
  [[nodiscard]] std::optional<std::int64_t> number(std::string_view name) const;

  /// Calls `handler(node)` for the items of an array, or for each element of that name.
  template <typename Handler>
  void for_each(std::string_view name, const Handler& handler) const {
    for (const Node& node : members_) {
      if (node.name != name || node.is_absent()) continue;
      if (node.kind != Node::Kind::array) handler(node);
      for (const Node& item :
           node.kind == Node::Kind::array ? node.children() : Node::Range(nullptr, nullptr))
        handler(item);
    }
  }
  /// The same for items that are objects.
  [[nodiscard]] std::vector<Exported> objects(std::string_view name) const;
  /// Appends the names and values of an object.
  void add_pairs(std::string_view name, std::vector<std::string_view>& words,
                 bool values_are_data = true) const;

 private:
  [[nodiscard]] const Node& member(std::string_view name) const;
  [[nodiscard]] PaddedView decoded(PaddedView text) const;

  Node::Range members_;
  bool is_base64_;
  Arena& arena_;
};

/// What the commands for one record are written with.
struct KeyBuild {
  const Exported& record;
  /// Where the value is built.
  std::string_view key;
  const DumpImportSettings& settings;
  CommandWriter& out;
  Remarks& remarks;
  std::uint64_t line;
  bool is_first;
};

void build_stream(const KeyBuild& build);

}  // namespace rdbkit::rows
