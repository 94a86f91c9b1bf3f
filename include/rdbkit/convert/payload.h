#pragma once

#include <cstdint>

#include "rdbkit/convert/value.h"

namespace rdbkit::convert {

/// Appends the version and the checksum.
void seal_payload(Buffer& payload, int version);

/// Makes what DUMP returns and RESTORE takes: `[metadata] type, value, u16 version, u64 checksum`.
/// A payload lives until the next call. A large one is deferred, and needs the arguments until then.
class PayloadMaker final : private rdb::DeferredString {
 public:
  explicit PayloadMaker(rdb::Scratch& scratch) : scratch_(scratch) {}

  /// The key's metadata is included if the target can hold it.
  [[nodiscard]] rdb::Element of_key(const rdb::Record& record, const Plan& plan, const Target& target);
  /// What FUNCTION RESTORE takes.
  [[nodiscard]] rdb::Element of_library(const rdb::Record& record, int version);
  [[nodiscard]] rdb::Element of_empty_string(int version);

 private:
  void for_each_chunk(const ChunkHandler& handler) const override;
  void write_content(Buffer& out) const;
  [[nodiscard]] rdb::Element seal(int version);

  rdb::Scratch& scratch_;
  Buffer bytes_;
  const rdb::Record* record_ = nullptr;
  const Plan* plan_ = nullptr;
  const Target* target_ = nullptr;
};

}  // namespace rdbkit::convert
