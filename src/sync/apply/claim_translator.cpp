// A server replicates XCLAIM key group consumer 0 id TIME time RETRYCOUNT count FORCE JUSTID LASTID id.

#include "claim_translator.h"

#include "rdbkit/base/text.h"
#include "rdbkit/convert/pending_claim.h"

namespace rdbkit::sync {
namespace {

rdb::StreamId parse_stream_id(std::string_view text) {
  const std::size_t dash = std::min(text.find('-'), text.size());
  return {parse_number<std::uint64_t>(text.substr(0, dash)).value_or(0),
          parse_number<std::uint64_t>(text.substr(std::min(dash + 1, text.size()))).value_or(0)};
}

PaddedView get_option_value(const resp::Command& command, std::string_view option) {
  return command.view(command.find(option, 6).value_or(command.size()) + 1);
}

}  // namespace

ClaimTranslator::ClaimTranslator(const ShardContext& shard)
    : shard_(shard), is_target_new_(shard.destination.abilities().dialect.release >= std::pair(7, 0)) {
  constexpr std::uint64_t kRdbVersionOfRedis7 = 10;
  const std::uint64_t source_version = shard.committer.checkpoint().source_version;
  is_source_new_ = source_version == 0 ? is_target_new_ : source_version >= kRdbVersionOfRedis7;
}

// Most are, and then the entry existed.
bool ClaimTranslator::is_first_delivery(const resp::Command& command, KeyName stream) {
  constexpr std::size_t kMaxGroupCount = 100'000;
  if (max_delivered_ids_.size() == kMaxGroupCount) max_delivered_ids_.clear();
  const auto [entry, is_new] = max_delivered_ids_.try_emplace({stream.encode(), command.text(2)});
  const rdb::StreamId id = parse_stream_id(command.view(5));
  const bool is_first = !is_new && id > entry->second && get_option_value(command, "retrycount") == "1";
  entry->second = std::max({entry->second, id, parse_stream_id(get_option_value(command, "lastid"))});
  return is_first;
}

ClaimTranslator::Result ClaimTranslator::translate(const command::Plan& plan, std::uint64_t offset) {
  const resp::Command& command = plan.commands().front().command;
  const KeyName source = plan.keys.front().source;
  const KeyName stream = {plan.target_db, command.view(1)};
  const std::string id = command.text(5);
  if (is_first_delivery(command, source) || shard_.committer.is_applied(stream.key, offset))
    return Result::send;
  if (shard_.is_live())
    return shard_.log.get_key_copier().lacks_entry(source.db, source.key, id) ? Result::resync : Result::send;

  shard_.committer.commit_and_drain();
  shard_.client.select(stream.db);
  const bool has_entry = !shard_.client.require_for_key({"XRANGE", command.text(1), id, id}).items.empty();
  if (!has_entry && is_source_new_)
    shard_.committer.commands().add({"XACK", command.text(1), command.text(2), id}, offset, stream.db,
                                    slot_of(stream.key));
  if (!has_entry && !is_source_new_) reassign_entry(command, stream, offset);
  shard_.client.select(0);
  return has_entry ? Result::send : Result::applied;
}

void ClaimTranslator::reassign_entry(const resp::Command& command, KeyName stream, std::uint64_t offset) {
  const std::string key(stream.key);
  const target::Client::Request create_consumer = {
      slot_of(key), {"XGROUP", "CREATECONSUMER", key, command.text(2), command.text(3)}};
  shard_.client.require_all({&create_consumer, 1});
  const Buffer payload(shard_.client.require_for_key({"DUMP", key}).text);
  const std::int64_t expire_at_ms =
      std::max<std::int64_t>(shard_.client.require_for_key({"PEXPIRETIME", key}).number, 0);
  const rdb::PendingEntry entry = {
      parse_stream_id(command.view(5)),
      parse_number<std::int64_t>(get_option_value(command, "time")).value_or(0),
      parse_number<std::uint64_t>(get_option_value(command, "retrycount")).value_or(1)};
  const std::optional<Buffer> claimed =
      convert::apply_claim(payload.view(), {command.view(2), command.view(3), entry});
  if (!claimed) return;
  shard_.committer.commands().add(
      {"RESTORE", key, std::to_string(expire_at_ms), std::string(claimed->view()), "REPLACE", "ABSTTL"},
      offset, stream.db, slot_of(key));
}

}  // namespace rdbkit::sync
