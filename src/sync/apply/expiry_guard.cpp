#include "expiry_guard.h"

#include <algorithm>
#include <map>

#include "rdbkit/base/clock.h"

namespace rdbkit::sync {
namespace {

// Two bits in one word, which the low part of the hash chooses.
std::uint64_t select_bits(std::uint64_t hash) {
  return std::uint64_t{1} << (hash >> 58) | std::uint64_t{1} << (hash >> 52 & 63);
}

}  // namespace

void TtlBloomFilter::add(std::string_view key) {
  if (has_all_) return;
  const std::uint64_t hash = std::hash<std::string_view>()(key);
  words_[hash % words_.size()].fetch_or(select_bits(hash), std::memory_order_relaxed);
}

bool TtlBloomFilter::may_contain(std::string_view key) const {
  const std::uint64_t hash = std::hash<std::string_view>()(key);
  return has_all_ || (words_[hash % words_.size()].load(std::memory_order_relaxed) & select_bits(hash)) ==
                         select_bits(hash);
}

void ExpiryGuard::set_grace(std::int64_t grace_ms, std::int64_t clock_lead_ms) {
  constexpr std::int64_t kMinMarginMs = 1000;
  grace_ms_ = grace_ms;
  clock_lead_ms_ = std::max<std::int64_t>(clock_lead_ms, 0);
  margin_ms_ = std::max(grace_ms / 4, kMinMarginMs);
}

std::int64_t ExpiryGuard::begin_batch(std::int64_t ran_after_ms) {
  if (!is_intact_.empty()) is_intact_ = {};
  const std::int64_t now_ms = unix_time_ms();
  valid_until_ms_ = ran_after_ms + grace_ms_ - clock_lead_ms_;
  is_late_ = valid_until_ms_ < now_ms + margin_ms_;
  if (is_late_) valid_until_ms_ = now_ms + margin_ms_;
  return valid_until_ms_;
}

void ExpiryGuard::enqueue_key(KeyName key) {
  if (names_.may_contain(key.key)) is_intact_.try_emplace(key.encode(), false);
}

void ExpiryGuard::query_ttls(target::Client& client) {
  std::map<std::uint64_t, std::vector<target::Client::Request>> by_db;
  for (const auto& [name, is_intact] : is_intact_)
    by_db[KeyName::decode(name).db].push_back(
        {slot_of(KeyName::decode(name).key), {"PTTL", std::string(KeyName::decode(name).key)}});
  for (const auto& [db, requests] : by_db) {
    client.select(db);
    const std::vector<resp::Reply> replies = client.require_all(requests);
    for (std::size_t index = 0; index < requests.size(); ++index) {
      is_intact_[KeyName{db, requests[index].words[1]}.encode()] =
          replies[index].number == -1 || replies[index].number > margin_ms_;
    }
  }
  client.select(0);
}

bool ExpiryGuard::may_have_expired(KeyName key) const {
  if (!is_late_ || !names_.may_contain(key.key)) return false;
  const auto entry = is_intact_.find(key.encode());
  return entry == is_intact_.end() || !entry->second;
}

void ExpiryGuard::record_overwrite(KeyName key) {
  if (is_late_ && names_.may_contain(key.key)) is_intact_[key.encode()] = true;
}

void ExpiryGuard::record_expiry(KeyName key, std::int64_t at_ms) {
  names_.add(key.key);
  if (is_late_) is_intact_[key.encode()] = at_ms - clock_lead_ms_ > valid_until_ms_;
}

}  // namespace rdbkit::sync
