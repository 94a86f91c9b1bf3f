#include "rdbkit/convert/payload.h"

#include "rdbkit/base/crc64.h"
#include "rdbkit/rdb/writer.h"

namespace rdbkit::convert {
namespace {

constexpr std::uint64_t kFooterBytes = sizeof(std::uint16_t) + sizeof(std::uint64_t);
// Conversion can grow a value a hundredfold, so only a small one is sure to fit in memory.
constexpr std::uint64_t kMaxRewrittenInMemory = 4 * limits::kKiB;
constexpr std::size_t kChunkBytes = 120 * limits::kKiB;

}  // namespace

void seal_payload(Buffer& payload, int version) {
  payload.append_le(static_cast<std::uint16_t>(version));
  payload.append_le(crc64(0, payload.view()));
}

rdb::Element PayloadMaker::of_key(const rdb::Record& record, const Plan& plan, const Target& target) {
  record_ = &record;
  plan_ = &plan;
  target_ = &target;
  if (record.stored.size() <= (plan.rewrites ? kMaxRewrittenInMemory : limits::kLongStringBytes)) [[likely]] {
    bytes_.clear();
    write_content(bytes_);
    return seal(target.dialect.version);
  }
  std::uint64_t size = kFooterBytes;
  if (plan.rewrites) {
    Outlet counter(kChunkBytes, [&](PaddedView chunk) { size += chunk.size(); });
    write_content(counter);
    counter.flush();
  } else {
    size += (target.dialect.has_key_metadata() ? record.metadata().size() : 0) + 1 + record.value().size();
  }
  return {*this, size};
}

rdb::Element PayloadMaker::of_library(const rdb::Record& record, int version) {
  bytes_.clear();
  // A release candidate's record has no stored string that could be copied.
  if (record.value().size() == 0) {
    rdb::write_library(bytes_, record.key);
  } else {
    bytes_.append_le(rdb::opcode::kLibrary);
    record.value().append_to(bytes_);
  }
  return seal(version);
}

rdb::Element PayloadMaker::of_empty_string(int version) {
  bytes_.clear();
  bytes_.append_le(info_of(rdb::Encoding::string).type_byte);
  rdb::write_string(bytes_, "");
  return seal(version);
}

void PayloadMaker::write_content(Buffer& out) const {
  if (record_->has_metadata() && target_->dialect.has_key_metadata()) record_->metadata().append_to(out);
  out.append_le(info_of(plan_->encoding).type_byte);
  write_value(*record_, *plan_, *target_, scratch_, out);
}

rdb::Element PayloadMaker::seal(int version) {
  seal_payload(bytes_, version);
  return rdb::Element(bytes_.view());
}

void PayloadMaker::for_each_chunk(const ChunkHandler& handler) const {
  std::uint64_t checksum = 0;
  Outlet out(kChunkBytes, [&](PaddedView chunk) {
    checksum = crc64(checksum, chunk);
    handler(chunk);
  });
  write_content(out);
  out.append_le(static_cast<std::uint16_t>(target_->dialect.version));
  out.flush();
  out.append_le(checksum);
  out.flush();
}

}  // namespace rdbkit::convert
