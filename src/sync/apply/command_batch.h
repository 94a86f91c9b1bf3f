#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/io/spool.h"
#include "rdbkit/resp/command.h"

namespace rdbkit::sync {

/// Serialized commands for the target, in order. One with an argument on disk stays on disk.
class CommandBatch {
 public:
  /// As an offset: the command does not come from the stream, and is never skipped.
  static constexpr std::uint64_t kInternal = UINT64_MAX;

  struct Entry {
    /// Where the command that it comes from ends in the stream.
    std::uint64_t offset;
    std::uint64_t begin;
    std::uint64_t end;
    std::uint32_t db;
    /// For a cluster.
    std::uint16_t slot;
    bool is_on_disk;
  };

  /// `spool` must outlive the batch.
  explicit CommandBatch(io::Spool& spool) : spool_(spool) {}

  void add(const resp::Command& command, std::uint64_t offset, std::uint64_t db, std::uint16_t slot);
  void add(const std::vector<std::string>& arguments, std::uint64_t offset, std::uint64_t db,
           std::uint16_t slot);
  void clear();

  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }
  [[nodiscard]] std::uint64_t size_bytes() const { return bytes_.size() + (file_ ? file_->end() : 0); }
  void write(const Entry& entry, Buffer& out) const {
    if (entry.is_on_disk) [[unlikely]]
      return io::ByteRange(*file_, entry.begin, entry.end - entry.begin).append_to(out);
    out.append(bytes_.view().slice(entry.begin, entry.end - entry.begin));
  }

  /// If set, the batch may commit only while the target's registry of jobs has this value. Never for a
  /// cluster.
  std::optional<std::string> required_registry;

 private:
  io::Spool& spool_;
  Buffer bytes_;
  std::unique_ptr<io::SpillFile> file_;
  std::vector<Entry> entries_;
};

}  // namespace rdbkit::sync
