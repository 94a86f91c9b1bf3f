#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "rdbkit/base/stop.h"

namespace rdbkit::io {

/// Where output goes. It does not buffer, so write in large parts. Failures throw an I/O Error.
class ByteSink {
 public:
  /// What becomes of bytes that were written when the sink is destroyed without `commit`.
  enum class Kind : unsigned char {
    atomic,    ///< they vanish, and an older file of that name stays as it was
    in_place,  ///< they stay in a file that the caller opened for us
    pipe,      ///< someone may have acted on them already
  };

  virtual ~ByteSink() = default;

  [[nodiscard]] virtual Kind kind() const = 0;
  virtual void write(std::string_view bytes) = 0;
  /// Does all of `commit` that is slow or likely to fail, but shows nothing yet.
  virtual void finish() {}
  /// Completes the output. An atomic one appears under its name only now.
  virtual void commit() = 0;
  /// After `commit` of a synced file, brings back what was there before.
  virtual void revert() noexcept {}
};

enum class Durability : unsigned char {
  cached,
  synced,  ///< on the disk before it replaces anything
};

/// Opens `path` for writing, or stdout for `-`. A file is written aside and renamed, and keeps the mode
/// and owner of the one that it replaces. Devices and FIFOs are written in place.
/// A name that ends in `.gz` or `.zst` is compressed.
[[nodiscard]] std::unique_ptr<ByteSink> open_sink(const std::string& path,
                                                  Durability durability = Durability::cached);

/// The same, whatever the name ends in.
[[nodiscard]] std::unique_ptr<ByteSink> open_plain_sink(const std::string& path,
                                                        Durability durability = Durability::cached);

/// Commits all of them or none.
void commit_together(std::span<const std::unique_ptr<ByteSink>> sinks, const Stop& stop);

}  // namespace rdbkit::io
