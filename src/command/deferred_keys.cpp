#include "rdbkit/command/deferred_keys.h"

#include <fmt/format.h>
#include <openssl/sha.h>

#include <array>

#include "rdbkit/base/limits.h"
#include "rdbkit/convert/command.h"

namespace rdbkit::command {
namespace {

// ARGV: the delay, the latest deferred time, and whether to look at hash fields. Before Redis 7.0 there is
// only PTTL, whose sum with TIME is exact if both are read in the same millisecond.
constexpr std::string_view kRestoreScript = R"(local key = KEYS[1]
local function restore(at) return at > 0 and at < tonumber(ARGV[2]) and string.format('%.0f', at - ARGV[1]) end
local function now() local time = redis.call('time') return time[1] * 1000 + math.floor(time[2] / 1000) end
if ARGV[3] == '1' and redis.call('type', key).ok == 'hash' then
  for _, field in ipairs(redis.call('hkeys', key)) do
    local at = restore(redis.call('hpexpiretime', key, 'fields', 1, field)[1])
    if at then redis.call('hpexpireat', key, at, 'fields', 1, field) end
  end
end
local at = redis.pcall('pexpiretime', key)
while type(at) ~= 'number' do
  local before, ttl = now(), redis.call('pttl', key)
  if ttl < 0 then at = ttl elseif now() == before then at = before + ttl end
end
if restore(at) then redis.call('pexpireat', key, restore(at)) end)";

constexpr std::string_view kTimeCheckScript = R"(if redis.call('time')[1] * 1000 > tonumber(ARGV[1]) then
  return redis.error_reply('RDBKIT-FAILED the commands ran too long after rct wrote them, so keys may have expired early')
end)";

}  // namespace

std::string compute_script_id(std::string_view body) {
  std::array<unsigned char, SHA_DIGEST_LENGTH> digest{};
  SHA1(reinterpret_cast<const unsigned char*>(body.data()), body.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

void DeferredKeyBatch::add_key(KeyName target, std::int64_t deferred_ms, bool is_for_fields) {
  earliest_ms_ = std::min(earliest_ms_.value_or(deferred_ms), deferred_ms);
  has_fields_ = has_fields_ || is_for_fields;
  // The fields of one hash come together.
  if (encoded_names_.empty() || KeyName::decode(encoded_names_.back()) != target)
    encoded_names_.push_back(target.encode());
}

void DeferredKeyBatch::add_command(const Plan& plan) {
  for (const KeyAccess& key : plan.keys) {
    if (!key.target || !key.is_written) continue;
    if (plan.key_expire_at_ms) add_key(*key.target, *plan.key_expire_at_ms, false);
    if (plan.field_expire_at_ms) add_key(*key.target, *plan.field_expire_at_ms, true);
  }
  if (const auto& destination = plan.keys.empty() ? std::nullopt : plan.keys.back().target;
      destination && plan.commands().back().info->transfers_key())
    encoded_names_.push_back(destination->encode());
}

DeferredKeys::DeferredKeys(ExpiryPolicy policy, io::Spool& spool)
    : policy_(policy), names_(spool, 8 * limits::kMiB) {}

void DeferredKeys::merge(DeferredKeyBatch& batch) {
  if (batch.earliest_ms_)
    total_.earliest_ms_ = std::min(total_.earliest_ms_.value_or(INT64_MAX), *batch.earliest_ms_);
  total_.has_fields_ = total_.has_fields_ || batch.has_fields_;
  total_.swapped_dbs_.merge(batch.swapped_dbs_);
  // Until an expiry time is deferred, no key that moves can carry one.
  for (const std::string& name : batch.encoded_names_) {
    if (total_.earliest_ms_) names_.add(std::hash<std::string_view>()(KeyName::decode(name).key), name);
  }
  batch.encoded_names_.clear();
}

void DeferredKeys::write_restoring_commands(Outlet& out) {
  if (!total_.earliest_ms_) return;
  const std::string script_id = compute_script_id(kRestoreScript);
  convert::write_command(out, "script", "load", kRestoreScript);
  std::optional<std::uint64_t> selected_db;
  std::uint64_t current_hash = 0;
  std::set<std::string> written_with_hash;
  const auto write_once = [&](KeyName name) {
    if (!written_with_hash.insert(name.encode()).second) return;
    if (std::exchange(selected_db, name.db) != name.db) convert::write_command(out, "select", name.db);
    convert::write_command(out, "evalsha", script_id, "1", name.key, policy_.delay_ms,
                           ExpiryPolicy::kMaxDeferredMs, total_.has_fields_ ? 1 : 0);
  };
  names_.drain([&](std::uint64_t hash, std::string_view encoded) {
    if (std::exchange(current_hash, hash) != hash) written_with_hash.clear();
    const KeyName name = KeyName::decode(encoded);
    write_once(name);
    if (total_.swapped_dbs_.contains(name.db)) {
      for (const std::uint64_t db : total_.swapped_dbs_) write_once({db, name.key});
    }
    return true;
  });
}

void DeferredKeys::write_time_check(Outlet& out) const {
  if (total_.earliest_ms_) convert::write_command(out, "eval", kTimeCheckScript, "0", *total_.earliest_ms_);
}

}  // namespace rdbkit::command
