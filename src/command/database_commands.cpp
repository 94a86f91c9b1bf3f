#include "rdbkit/command/database_commands.h"

#include <algorithm>

#include "rdbkit/base/text.h"

namespace rdbkit::command {

bool is_merged_db(const filter::KeyScope& scope, std::uint64_t source_db,
                  const std::vector<std::uint64_t>* used_dbs) {
  const std::uint64_t target_db = scope.map_db(source_db);
  const auto shares_target = [&](std::uint64_t db) {
    return db != source_db && scope.covers_db(db) && scope.map_db(db) == target_db;
  };
  if (used_dbs != nullptr) return std::ranges::any_of(*used_dbs, shares_target);
  const filter::Rules& rules = scope.rules();
  return (rules.dbs.empty() && rules.other_dbs_to == target_db) || shares_target(target_db) ||
         std::ranges::any_of(rules.dbs, shares_target) ||
         std::ranges::any_of(rules.db_map, [&](const auto& mapping) { return shares_target(mapping.first); });
}

std::array<std::uint64_t, 2> get_swapped_dbs(const resp::Command& command) {
  return {parse_number<std::uint64_t>(command.word(1)).value_or(0),
          parse_number<std::uint64_t>(command.word(2)).value_or(0)};
}

std::string_view find_mapping_conflict(const SourceCommand& source, const filter::KeyScope& scope,
                                       const std::vector<std::uint64_t>* used_dbs) {
  constexpr std::string_view kMerged =
      "--map-db has merged its database with another, whose keys it would reach";
  if (source.info->name == "flushdb") return is_merged_db(scope, source.db, used_dbs) ? kMerged : "";
  if (source.info->kind != CommandKind::swap_db) return "";
  const auto dbs = get_swapped_dbs(source.command);
  if (!scope.covers_db(dbs[0]) || !scope.covers_db(dbs[1]))
    return "it swaps a database that is kept with one that is not";
  const bool is_merged = scope.map_db(dbs[0]) == scope.map_db(dbs[1]) ||
                         is_merged_db(scope, dbs[0], used_dbs) || is_merged_db(scope, dbs[1], used_dbs);
  return is_merged ? kMerged : "";
}

resp::Command map_db_arguments(const SourceCommand& source, const filter::KeyScope& scope, Arena& arena) {
  resp::Command command = source.command;
  if (source.info->kind != CommandKind::swap_db) return command;
  for (std::size_t index = 0; const std::uint64_t db : get_swapped_dbs(source.command))
    command.replace(++index, arena.store(std::to_string(scope.map_db(db))));
  return command;
}

}  // namespace rdbkit::command
