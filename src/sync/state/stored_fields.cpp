#include "stored_fields.h"

#include <algorithm>

#include "rdbkit/base/crc64.h"
#include "rdbkit/base/error.h"
#include "rdbkit/resp/command.h"
#include "rdbkit/resp/writer.h"

namespace rdbkit::sync {

void fail_stored_state() {
  fail(ErrorKind::no_resume, "the job's state on the target is damaged, or was written by a newer release");
}

std::string encode_list(const std::vector<std::string>& items) {
  if (items.empty()) return "";
  Buffer out;
  resp::begin_command(out, items.size());
  for (const std::string& item : items) resp::write_argument(out, item);
  return std::string(out.view());
}

std::vector<std::string> decode_list(std::string_view encoded) {
  std::vector<std::string> items;
  if (encoded.empty()) return items;
  const Buffer padded(encoded);
  resp::Command array;
  if (!encoded.starts_with('*') || !array.parse(padded.view())) fail_stored_state();
  for (std::size_t index = 0; index < array.size(); ++index) items.push_back(array.text(index));
  return items;
}

std::string encode_slots(const SlotSet& slots) {
  std::string text;
  if (slots.none()) return text;
  for (const auto& [first, last] : list_slot_ranges(slots)) text += fmt::format("{}-{} ", first, last);
  return text;
}

SlotSet decode_slots(std::string_view text) {
  SlotSet slots;
  for (const std::string_view range : split(text, " ")) {
    if (!add_slot_range(range, slots)) fail_stored_state();
  }
  return slots;
}

std::string encode_losses(const rdb::LossCounts& losses) {
  std::string text;
  losses.for_each(
      [&](rdb::Loss loss, std::uint64_t count) { text += fmt::format("{}={} ", info_of(loss).id, count); });
  return text;
}

rdb::LossCounts decode_losses(std::string_view text) {
  rdb::LossCounts losses;
  const std::vector<std::string_view> parts = split(text, " =");
  for (std::size_t index = 0; index + 1 < parts.size(); index += 2) {
    std::size_t kind = 0;
    while (kind < rdb::kLossCount && info_of(static_cast<rdb::Loss>(kind)).id != parts[index]) ++kind;
    if (kind == rdb::kLossCount) fail_stored_state();
    losses[static_cast<rdb::Loss>(kind)] = decode_number<std::uint64_t>(parts[index + 1]);
  }
  return losses;
}

StoredFields::StoredFields(const std::vector<std::string>& list) {
  if (list.size() % 2 == 0 || list.front() != kVersion) fail_stored_state();
  for (std::size_t index = 1; index < list.size(); index += 2) values_[list[index]] = list[index + 1];
}

std::string StoredFields::encode() const {
  std::vector<std::string> list = {std::string(kVersion)};
  for (const auto& [name, value] : values_) {
    if (value.empty()) continue;
    list.push_back(name);
    list.push_back(value);
  }
  return encode_list(list);
}

std::string StoredFields::get_text(const std::string& name) const {
  const auto field = values_.find(name);
  return field == values_.end() ? "" : field->second;
}

std::string compute_short_hash(std::vector<std::string> parts) {
  parts.insert(parts.begin(), "1");
  return fmt::format("{:016x}", crc64(0, encode_list(parts)));
}

}  // namespace rdbkit::sync
