// The planner, and the key scope and the chunker that provide its input.

#include "rdbkit/command/command_planner.h"

#include <gmock/gmock.h>

#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/resp/writer.h"

namespace rdbkit::command {
namespace {

Buffer encode_command(std::string_view line) {
  const std::vector<std::string_view> arguments = split(line, " ");
  Buffer out;
  resp::begin_command(out, arguments.size());
  for (const std::string_view argument : arguments) resp::write_argument(out, argument);
  return out;
}

std::string join_arguments(const resp::Command& command, std::size_t begin = 0) {
  std::string line;
  for (std::size_t index = begin; index < command.size(); ++index)
    line.append(index > 0 ? " " : "").append(command.view(index));
  return line;
}

class CommandPlannerTest : public testing::Test {
 protected:
  /// The action's name or, for `send`, the target database and the commands.
  [[nodiscard]] std::string describe_plan(std::string_view line, std::uint64_t db = 0) const {
    constexpr auto kActionNames = std::to_array({"drop", "send", "resync", "barrier", "fail"});
    const Stop stop;
    io::Spool spool(testing::TempDir(), io::Spool::kUnlimited, stop);
    CommandPlanner planner(filter::KeyScope(rules), target, context, spool);
    const Buffer stored = encode_command(line);
    std::string description;
    for_each_chunk(io::ByteRange(stored.view()), db, [&](const SourceCommand& source, bool /*is_last*/) {
      const Plan& plan = planner.plan(source);
      description = kActionNames.at(std::to_underlying(plan.action));
      if (plan.action != Plan::Action::send) return;
      description = fmt::format("db {}", plan.target_db);
      for (const PlannedCommand& planned : plan.commands())
        description += "; " + join_arguments(planned.command);
    });
    return description;
  }

  filter::Rules rules;
  TargetCapabilities target = {.server = convert::Target{.dialect = rdb::Dialect::of_server("redis-7.4")}};
  PlanContext context = {.can_resync = true, .get_execution_time_ms = [] { return 1'000'000; }};
};

TEST_F(CommandPlannerTest, SendsWritesAndDropsControlCommands) {
  EXPECT_EQ(describe_plan("SET a 1", 3), "db 3; SET a 1");
  EXPECT_EQ(describe_plan("PING"), "drop");
  EXPECT_EQ(describe_plan("MULTI"), "drop");
  EXPECT_EQ(describe_plan("PUBLISH __sentinel__:hello text"), "drop");
}

TEST_F(CommandPlannerTest, FiltersKeys) {
  rules.patterns = {"in.*"};
  EXPECT_EQ(describe_plan("SET out 1"), "drop");
  EXPECT_EQ(describe_plan("MSET out 1 in1 2 in2 3"), "db 0; MSET in1 2 in2 3");
  EXPECT_EQ(describe_plan("DEL in1 out in2"), "db 0; DEL in1 in2");
  EXPECT_EQ(describe_plan("RENAME in out"), "db 0; DEL in");
  EXPECT_EQ(describe_plan("RENAME out in"), "resync");
  EXPECT_EQ(describe_plan("SUNIONSTORE in1 in2 out"), "resync");
  EXPECT_EQ(describe_plan("SUNIONSTORE out in1 in2"), "drop");
}

TEST_F(CommandPlannerTest, FiltersTypes) {
  rules.types = {rdb::Type::set};
  EXPECT_EQ(describe_plan("SADD a 1"), "db 0; SADD a 1");
  EXPECT_EQ(describe_plan("RPUSH a 1"), "drop");
  EXPECT_EQ(describe_plan("RENAME a b"), "resync");
}

TEST_F(CommandPlannerTest, RenamesKeysButNotValues) {
  rules.prefixes = {{"old:", "new:"}};
  EXPECT_EQ(describe_plan("MSET old:a old:b c d"), "db 0; MSET new:a old:b c d");
  EXPECT_EQ(describe_plan("RENAME old:a old:b"), "db 0; RENAME new:a new:b");
  EXPECT_EQ(describe_plan("RENAME old:a new:a"), "resync");
}

TEST_F(CommandPlannerTest, FiltersAndMapsDatabases) {
  rules.dbs = {0, 1, 2};
  rules.db_map = {{0, 5}, {1, 6}, {2, 6}};
  EXPECT_EQ(describe_plan("SET a 1", 3), "drop");
  EXPECT_EQ(describe_plan("MOVE a 1"), "db 5; MOVE a 6");
  EXPECT_EQ(describe_plan("MOVE a 3"), "db 5; DEL a");
  EXPECT_EQ(describe_plan("MOVE a 0", 3), "resync");
  EXPECT_EQ(describe_plan("MOVE a 2", 1), "resync");
}

TEST_F(CommandPlannerTest, CommandsOnCoveredDatabasesAreBarriers) {
  rules.dbs = {0};
  EXPECT_EQ(describe_plan("FLUSHDB"), "barrier");
  EXPECT_EQ(describe_plan("FLUSHDB", 1), "drop");
  EXPECT_EQ(describe_plan("FLUSHALL", 1), "barrier");
  EXPECT_EQ(describe_plan("SWAPDB 1 0"), "barrier");
  EXPECT_EQ(describe_plan("SWAPDB 1 2"), "drop");
}

TEST_F(CommandPlannerTest, FailsToFilterACommandWithUnknownKeys) {
  EXPECT_EQ(describe_plan("CUSTOM.SET in 1"), "db 0; CUSTOM.SET in 1");
  rules.patterns = {"in.*"};
  EXPECT_EQ(describe_plan("CUSTOM.SET in 1"), "fail");
  context.find_unknown_keys = [](const resp::Command& /*command*/) { return KeyIndexes{1}; };
  EXPECT_EQ(describe_plan("CUSTOM.SET in 1"), "db 0; CUSTOM.SET in 1");
  EXPECT_EQ(describe_plan("CUSTOM.SET out 1"), "drop");
}

TEST_F(CommandPlannerTest, AdaptsToTheTarget) {
  target.is_cluster = true;
  target.rejected_commands = {"sadd"};
  context.expiry.delay_ms = 500;
  EXPECT_EQ(describe_plan("MSET a 1 b 2"), "db 0; MSET a 1; MSET b 2");
  EXPECT_EQ(describe_plan("RENAME {a}1 {a}2"), "db 0; RENAME {a}1 {a}2");
  EXPECT_EQ(describe_plan("RENAME a b"), "resync");
  EXPECT_EQ(describe_plan("SADD a 1"), "resync");
  EXPECT_EQ(describe_plan("PEXPIREAT a 2000000"), "db 0; PEXPIREAT a 2000500");
}

std::string map_key_name(filter::KeyScope& scope, std::uint64_t db, std::string_view key) {
  Arena arena;
  const std::optional<PaddedView> name = scope.map_key(db, arena.store(key), arena);
  return name ? std::string(*name) : "(excluded)";
}

TEST(KeyScope, MapsNamesInBothDirections) {
  filter::Rules rules;
  rules.dbs = {0};
  rules.db_map = {{0, 4}};
  rules.excluded_patterns = {".*tmp"};
  rules.prefixes = {{"a", "x"}, {"ab", "y"}};
  filter::KeyScope scope(rules);
  EXPECT_EQ(map_key_name(scope, 0, "ac"), "xc");
  EXPECT_EQ(map_key_name(scope, 0, "abc"), "yc");
  EXPECT_EQ(map_key_name(scope, 1, "ac"), "(excluded)");
  EXPECT_EQ(map_key_name(scope, 0, "atmp"), "(excluded)");
  EXPECT_THAT(scope.find_source_keys("xc"), testing::ElementsAre("ac", "xc"));
  EXPECT_THAT(scope.find_source_keys("xbc"), testing::ElementsAre("xbc"));
  EXPECT_TRUE(scope.is_primary_name("ac", "xc"));
  EXPECT_FALSE(scope.is_primary_name("xc", "xc"));
  EXPECT_TRUE(scope.covers_target_key({4, "xc"}));
  EXPECT_FALSE(scope.covers_target_key({0, "xc"}));
  EXPECT_FALSE(scope.covers_target_key({4, "ac"}));
}

TEST(KeyScope, ExcludesInternalAndSkippedKeys) {
  filter::Rules rules;
  rules.drops_internal_keys = true;
  filter::KeyScope scope(rules);
  EXPECT_TRUE(scope.is_identity());
  EXPECT_EQ(map_key_name(scope, 0, "rdbkit:sync:0123456789abcdef:0"), "(excluded)");
  EXPECT_EQ(map_key_name(scope, 0, "rdbkit:sync:other"), "rdbkit:sync:other");
  scope.add_skip_predicate([](KeyName source, KeyName /*target*/) { return source.key == "a"; });
  scope.add_skip_predicate([](KeyName /*source*/, KeyName target) { return target.db == 1; });
  EXPECT_FALSE(scope.is_identity());
  EXPECT_EQ(map_key_name(scope, 0, "a"), "(excluded)");
  EXPECT_EQ(map_key_name(scope, 1, "b"), "(excluded)");
  EXPECT_EQ(map_key_name(scope, 0, "b"), "b");
}

TEST(CommandChunker, SplitsBetweenItemsAndRepeatsTheOptions) {
  std::string items;
  for (int index = 0; index < 60'000; ++index) items += fmt::format(" {0} member{0}", index);
  const Buffer stored = encode_command("ZADD key GT CH" + items);
  std::string chunked_items;
  std::vector<bool> last_flags;
  for_each_chunk(io::ByteRange(stored.view()), 2, [&](const SourceCommand& chunk, bool is_last) {
    EXPECT_TRUE(join_arguments(chunk.command).starts_with("ZADD key GT CH "));
    EXPECT_EQ(chunk.command.size() % 2, 0);
    EXPECT_EQ(chunk.db, 2);
    chunked_items += join_arguments(chunk.command, 4);
    last_flags.push_back(is_last);
  });
  EXPECT_TRUE(chunked_items == items);
  ASSERT_GT(last_flags.size(), 1);
  EXPECT_EQ(std::ranges::find(last_flags, true), last_flags.end() - 1);
}

TEST(CommandChunker, TruncatesACommandThatCannotBeSplit) {
  std::string line = "SUNIONSTORE";
  for (std::size_t index = 0; index < CommandChunker::kMaxArgumentCount; ++index) line += " key";
  const Buffer stored = encode_command(line);
  const io::ByteRange range(stored.view());
  CommandChunker chunker(range);
  SourceCommand chunk;
  chunker.read_chunk(chunk);
  EXPECT_TRUE(chunk.is_truncated);
  EXPECT_EQ(chunk.command.size(), CommandChunker::kMaxArgumentCount);
  EXPECT_TRUE(chunker.is_done());
  EXPECT_EQ(chunker.offset(), range.end());
}

}  // namespace
}  // namespace rdbkit::command
