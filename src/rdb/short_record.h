#pragma once

#include <cstdint>

#include "rdbkit/base/lzf.h"
#include "rdbkit/rdb/record.h"

/// A shortcut for the record that most dumps are made of: perhaps an expiry and usage data, a short plain
/// key, and a value that is one string below 16 KiB. Finding records is the one serial step of a job, and
/// their forms alternate unpredictably, so this selects among them without branches.
/// RecordParser takes all else, and all damage.
namespace rdbkit::rdb::short_record {

/// Up to the value's first byte, such a record is no longer than this.
inline constexpr std::size_t kMaxHeaderBytes = 9 + 6 + 1 + 64 + 5;

[[nodiscard]] inline std::uint64_t select(bool condition, std::uint64_t chosen, std::uint64_t otherwise) {
  return otherwise ^ ((chosen ^ otherwise) & (0 - static_cast<std::uint64_t>(condition)));
}

struct Length {
  std::uint64_t value;
  std::uint64_t size;
  bool is_short;
};

/// The length that begins in the low byte of `bytes`, if it has 6 or 14 bits.
[[nodiscard]] inline Length length_in(std::uint64_t bytes) {
  const std::uint64_t wide = bytes >> 6 & 1;
  const std::uint64_t both = (bytes & 0x3f) << 8 | (bytes >> 8 & 0xff);
  return {select(wide != 0, both, bytes & 0x3f), 1 + wide, (bytes & 0x80) == 0};
}

/// If `bytes` begins with a whole short record, fills in `record`, adds to `gain` what expanding it would,
/// and returns its size. Otherwise returns 0. Requires `bytes.size() >= kMaxHeaderBytes`.
[[nodiscard, gnu::always_inline]] inline std::size_t parse(PaddedView bytes, const EncodingTable& encodings,
                                                           Record& record, std::uint64_t& gain) {
  const char* at = bytes.data();
  const bool expires = byte_at(at) == opcode::kExpireMs;
  const std::uint64_t expire_at_ms = select(expires, load_le<std::uint64_t>(at + 1), 0);
  at += select(expires, 9, 0);

  auto usage = Record::Usage::unknown;
  std::uint64_t usage_value = 0;
  if (byte_at(at) == opcode::kFrequency) {
    usage = Record::Usage::frequency;
    usage_value = byte_at(at + 1);
    at += 2;
  } else if (byte_at(at) == opcode::kIdle) {
    const Length idle = length_in(load_le<std::uint64_t>(at + 1));
    if (byte_at(at + 1) > 0x80) return 0;
    usage = Record::Usage::idle_seconds;
    usage_value = select(idle.is_short, idle.value, load_be32(at + 2));
    at += 1 + select(idle.is_short, idle.size, 5);
  }

  const std::optional<Encoding> encoding = encodings[byte_at(at)];
  const std::size_t key_size = byte_at(at + 1);
  if (!encoding || key_size >= 0x40 || expire_at_ms == UINT64_MAX) return 0;
  const EncodingInfo& info = info_of(*encoding);
  if (info.frame != Frame::single || info.type == Type::ttlhash) return 0;

  const char* const value = at + 2 + key_size;
  const auto start = load_le<std::uint64_t>(value);
  const std::uint64_t first = start & 0xff;
  const Length plain = length_in(start);
  const Length packed = length_in(start >> 8);
  const Length expanded = length_in(start >> (8 + 8 * packed.size));
  const bool compressed = first == 0xc3;
  const std::uint64_t value_size =
      select(compressed, 1 + packed.size + expanded.size + packed.value,
             select(plain.is_short, plain.size + plain.value, 1 + (std::uint64_t{1} << (first & 3))));
  const auto header_size = static_cast<std::size_t>(value - bytes.data());
  const std::size_t size = header_size + value_size;

  const auto is = [](bool condition) { return static_cast<unsigned>(condition); };
  const unsigned sound = is(packed.is_short) & is(expanded.is_short) & is(expanded.value > packed.value) &
                         is(expanded.value <= packed.value * lzf::kMaxRatio);
  if ((is(plain.is_short) | is(first - 0xc0 < 3) | (is(compressed) & sound)) == 0 || size > bytes.size())
    return 0;

  gain += select(compressed, expanded.value - packed.value, 0);
  record.key = PaddedView(at + 2, key_size);
  record.expire_at_ms = static_cast<std::int64_t>(expire_at_ms);
  record.header_size = static_cast<std::uint32_t>(header_size);
  record.usage_value = static_cast<std::uint32_t>(usage_value);
  record.encoding = *encoding;
  record.type = info.type;
  record.expiry = static_cast<Record::Expiry>(expires);
  record.usage = usage;
  return size;
}

static_assert(static_cast<Record::Expiry>(true) == Record::Expiry::milliseconds);

}  // namespace rdbkit::rdb::short_record
