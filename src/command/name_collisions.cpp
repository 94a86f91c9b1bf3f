#include "rdbkit/command/name_collisions.h"

#include "rdbkit/base/text.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/io/disk_map.h"

namespace rdbkit::command {

void fail_name_collision(KeyName first, KeyName second, KeyName target, std::string_view advice) {
  fail(ErrorKind::duplicate,
       R"(the source keys "{}" in db {} and "{}" in db {} both become "{}" in db {}; {})",
       printable_key(first.key), first.db, printable_key(second.key), second.db, printable_key(target.key),
       target.db, advice);
}

std::uint64_t resolve_name_collisions(const flow::Passes& source, CommandPlanner& planner,
                                      flow::OnDuplicate policy, std::string_view advice, io::Spool& spool) {
  constexpr std::size_t kCacheBytes = 8 * limits::kMiB;
  io::DiskMap winner_by_target(spool, kCacheBytes);
  const auto losers = std::make_shared<io::DiskMap>(spool, kCacheBytes);
  const auto add = [&](KeyName source_key, KeyName target_key) {
    const std::string name = source_key.encode();
    const std::optional<std::string> winner = winner_by_target.find(target_key.encode());
    if (winner == name || losers->contains(name)) return;
    if (winner && policy == flow::OnDuplicate::fail)
      fail_name_collision(KeyName::decode(*winner), source_key, target_key, advice);
    if (winner) losers->assign(policy == flow::OnDuplicate::last ? *winner : name);
    if (!winner || policy == flow::OnDuplicate::last) winner_by_target.assign(target_key.encode(), name);
  };

  filter::KeyScope& scope = planner.scope();
  Arena arena;
  flow::EachRecord reader([&](const flow::Batch& batch, const rdb::Record& record, flow::Tally& /*tally*/) {
    if (record.kind == rdb::Record::Kind::key && !scope.judge(record, *batch.source)) {
      arena.clear();
      if (const auto name = scope.map_key(record.db, record.key, arena))
        add({record.db, record.key}, {scope.map_db(record.db), *name});
    }
    if (record.kind != rdb::Record::Kind::command) return;
    for_each_chunk(record.stored, record.db, [&](const SourceCommand& command, bool /*is_last*/) {
      for (const KeyAccess& key : planner.list_keys(command)) {
        if (key.target) add(key.source, *key.target);
      }
    });
  });
  source.run("checking", reader);
  if (!losers->empty()) {
    scope.add_skip_predicate(
        [losers](KeyName source_key, KeyName /*target*/) { return losers->contains(source_key.encode()); });
  }
  return losers->size();
}

}  // namespace rdbkit::command
