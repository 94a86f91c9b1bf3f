#include "job_record.h"

#include <random>
#include <ranges>
#include <utility>

#include "stored_fields.h"

namespace rdbkit::sync {

ConflictMode get_conflict_mode(const Settings& settings) {
  if (settings.mirrors) return ConflictMode::mirror;
  if (settings.target.on_existing_key == target::OnExisting::replace) return ConflictMode::replace;
  return settings.target.on_existing_key == target::OnExisting::skip ? ConflictMode::skip
                                                                     : ConflictMode::fail;
}

JobRecord JobRecord::create(const Settings& settings) {
  std::random_device random;
  JobRecord record;
  record.uid = fmt::format("{:08x}{:08x}", random(), random());
  record.mode = get_conflict_mode(settings);
  record.started_at_ms = settings.target.now_ms;
  return record;
}

std::string JobRecord::encode() const {
  StoredFields fields;
  fields.set("uid", uid);
  fields.set("mode", std::to_underlying(mode));
  fields.set("started_at", started_at_ms);
  fields.set("losses", encode_losses(snapshot_losses));
  fields.set("loaded_libraries", encode_list(std::ranges::to<std::vector>(loaded_libraries)));
  fields.set("skipped_libraries", encode_list(std::ranges::to<std::vector>(skipped_libraries)));
  fields.set("source_registry", source_registry);
  fields.set("knows_origins", knows_origins);
  fields.set("knows_libraries", knows_libraries);
  fields.set("stopped_at_flush", is_stopped_at_flush);
  return fields.encode();
}

JobRecord JobRecord::decode(std::string_view stored) {
  const StoredFields fields(decode_list(stored));
  if (fields.get_number("mode") > std::to_underlying(ConflictMode::mirror)) fail_stored_state();
  return {.uid = fields.get_text("uid"),
          .mode = static_cast<ConflictMode>(fields.get_number("mode")),
          .started_at_ms = fields.get_number<std::int64_t>("started_at"),
          .snapshot_losses = decode_losses(fields.get_text("losses")),
          .loaded_libraries = std::ranges::to<std::set>(decode_list(fields.get_text("loaded_libraries"))),
          .skipped_libraries = std::ranges::to<std::set>(decode_list(fields.get_text("skipped_libraries"))),
          .source_registry = fields.get_text("source_registry"),
          .knows_origins = fields.get_flag("knows_origins"),
          .knows_libraries = fields.get_flag("knows_libraries"),
          .is_stopped_at_flush = fields.get_flag("stopped_at_flush")};
}

}  // namespace rdbkit::sync
