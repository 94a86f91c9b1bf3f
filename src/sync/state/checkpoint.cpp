#include "checkpoint.h"

#include <algorithm>
#include <array>
#include <utility>

#include "rdbkit/base/key_name.h"
#include "stored_fields.h"

namespace rdbkit::sync {
namespace {

// Versions 1 and 2 have these fields in this order, and then the dirty keys. Version 1 lacks the last three.
StoredFields name_positional_fields(const std::vector<std::string>& list,
                                    std::vector<std::string>& dirty_keys) {
  constexpr auto kNames =
      std::to_array<const char*>({"run", "sequence", "phase", "rules", "shards", "slots", "replid", "offset",
                                  "db", "ran_after", "version", "ttls", "field_ttls", "was_empty", "dbs",
                                  "copies", "unanswered", "unanswered_db", "failures"});
  const std::size_t field_count = kNames.size() - (list.front() == "1" ? 3 : 0);
  if (list.size() <= field_count) fail_stored_state();
  StoredFields fields;
  for (std::size_t index = 0; index < field_count; ++index) fields.set(kNames[index], list[index + 1]);
  fields.set("last_write", fields.get_text("offset"));
  dirty_keys.assign(list.begin() + static_cast<std::ptrdiff_t>(field_count) + 1, list.end());
  if (std::ranges::any_of(dirty_keys,
                          [](const std::string& name) { return name.size() < KeyName::kDbBytes; }))
    fail_stored_state();
  return fields;
}

}  // namespace

std::string Checkpoint::encode() const {
  StoredFields fields;
  fields.set("run", run);
  fields.set("sequence", sequence);
  fields.set("phase", std::to_underlying(phase));
  fields.set("rules", rules_hash);
  fields.set("shards", shard_count);
  fields.set("slots", encode_slots(slots));
  fields.set("replid", position.replid);
  fields.set("offset", position.offset);
  fields.set("db", position.db);
  fields.set("chunk", position.chunk_offset);
  fields.set("last_write", std::min(position.last_write_offset, position.get_applied_offset()));
  fields.set("ran_after", ran_after_ms);
  fields.set("version", source_version);
  fields.set("ttls", has_ttls);
  fields.set("field_ttls", has_field_ttls);
  fields.set("was_empty", target_was_empty);
  fields.set("dbs", fmt::to_string(fmt::join(source_dbs, " ")));
  fields.set("copies", fmt::to_string(fmt::join(copy_slots, " ")));
  fields.set("losses", encode_losses(losses));
  fields.set("unanswered", unanswered_bytes);
  fields.set("unanswered_db", unanswered_db);
  fields.set("failures", target_failures);
  fields.set("target", target_identity);
  return fields.encode();
}

Checkpoint Checkpoint::decode(std::string_view stored) {
  const std::vector<std::string> list = decode_list(stored);
  Checkpoint checkpoint;
  const bool is_positional = !list.empty() && (list.front() == "1" || list.front() == "2");
  const StoredFields fields =
      is_positional ? name_positional_fields(list, checkpoint.inline_dirty_keys) : StoredFields(list);
  checkpoint.run = fields.get_number("run");
  checkpoint.sequence = fields.get_number("sequence");
  checkpoint.phase = static_cast<Phase>(
      std::min<std::uint64_t>(fields.get_number("phase"), std::to_underlying(Phase::broken)));
  checkpoint.rules_hash = fields.get_text("rules");
  checkpoint.shard_count = std::min<std::uint64_t>(fields.get_number("shards"), kSlotCount);
  checkpoint.slots = decode_slots(fields.get_text("slots"));
  checkpoint.position = {fields.get_text("replid"), fields.get_number("offset"), fields.get_number("db"),
                         fields.get_number("chunk"), fields.get_number("last_write")};
  checkpoint.ran_after_ms = fields.get_number<std::int64_t>("ran_after");
  checkpoint.source_version = fields.get_number("version");
  checkpoint.has_ttls = fields.get_flag("ttls");
  checkpoint.has_field_ttls = fields.get_flag("field_ttls");
  checkpoint.target_was_empty = fields.get_flag("was_empty");
  checkpoint.source_dbs = decode_numbers<std::uint64_t>(fields.get_text("dbs"));
  checkpoint.copy_slots = decode_numbers<std::uint16_t>(fields.get_text("copies"));
  checkpoint.losses = decode_losses(fields.get_text("losses"));
  checkpoint.unanswered_bytes = fields.get_number("unanswered");
  checkpoint.unanswered_db = fields.get_number("unanswered_db");
  checkpoint.target_failures = fields.get_number("failures");
  checkpoint.target_identity = fields.get_text("target");
  if (checkpoint.unanswered_bytes > checkpoint.position.offset) fail_stored_state();
  return checkpoint;
}

}  // namespace rdbkit::sync
