#include "rdbkit/source/dirty_keys.h"

#include "rdbkit/base/clock.h"
#include "rdbkit/base/text.h"

namespace rdbkit::source {
namespace {

std::uint64_t parse_offset(const std::string& text) { return parse_number<std::uint64_t>(text).value_or(0); }

}  // namespace

void DirtyKeys::add(KeyName key, std::uint64_t offset) {
  const std::string name = key.encode();
  const std::optional<std::string> previous = written_at_.find(name);
  if (previous && parse_offset(*previous) >= offset) return;
  written_at_.assign(name, std::to_string(offset));
  if (previous) return;
  watched_until_ms_.erase(name);
  if (on_change_) on_change_(key, true);
}

bool DirtyKeys::check(KeyName key, std::uint64_t write_offset) {
  if (!contains(key) && (watched_until_ms_.empty() || !watched_until_ms_.contains(key.encode())))
    return false;
  add(key, write_offset);
  return true;
}

bool DirtyKeys::is_current(KeyName key, std::uint64_t copy_offset) const {
  return copy_offset >= std::max(min_copy_offset_, parse_offset(written_at_.find(key.encode()).value_or("")));
}

void DirtyKeys::mark_copied(KeyName key, std::uint64_t copy_offset, bool may_be_hidden) {
  // Longer than a replica is expected to lag behind its master.
  constexpr std::int64_t kWatchMs = 60'000;
  constexpr std::size_t kMaxWatchedKeys = 100'000;
  if (!is_current(key, copy_offset)) return;
  const std::int64_t now_ms = unix_time_ms();
  if (now_ms - pruned_at_ms_ > 1000) {
    pruned_at_ms_ = now_ms;
    std::erase_if(watched_until_ms_, [&](const auto& watched) { return watched.second < now_ms; });
  }
  if (may_be_hidden && watched_until_ms_.size() < kMaxWatchedKeys)
    watched_until_ms_[key.encode()] = now_ms + kWatchMs;
  if (written_at_.erase(key.encode()) && on_change_) on_change_(key, false);
}

std::vector<std::string> DirtyKeys::select_next() {
  std::vector<io::DiskMap::Entry> page = written_at_.read_page("");
  if (page.size() < size()) {
    if (auto next_page = written_at_.read_page(last_selected_); !next_page.empty())
      page = std::move(next_page);
  }
  std::vector<std::string> names;
  names.reserve(page.size());
  for (auto& [name, offset] : page) names.push_back(std::move(name));
  if (!names.empty()) last_selected_ = names.back();
  return names;
}

void DirtyKeys::for_each(const std::function<void(KeyName)>& handler) const {
  written_at_.for_each(
      [&](const std::string& name, const std::string& /*offset*/) { handler(KeyName::decode(name)); });
}

}  // namespace rdbkit::source
