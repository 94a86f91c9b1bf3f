#pragma once

#include <functional>
#include <span>
#include <vector>

#include "rdbkit/source/dirty_keys.h"
#include "rdbkit/source/key_copier.h"

namespace rdbkit::source {

/// One round of copies of dirty keys, taken from the source at construction. The caller installs them when
/// its stream has reached `get_install_offset()`, or a later INCR would apply twice.
class KeyResync {
 public:
  /// `stream_offset` is how far the caller has come. Throws a link Error if the source is behind that.
  KeyResync(DirtyKeys& dirty_keys, KeyCopier& copier, std::uint64_t stream_offset,
            const Environment& environment);

  [[nodiscard]] std::uint64_t get_install_offset() const { return install_offset_; }
  [[nodiscard]] std::span<const KeyCopier::Key> get_keys() const { return keys_; }
  /// Whether a key without a copy may exist all the same: a replica hides one that it considers expired.
  [[nodiscard]] bool may_hide_keys() const { return may_hide_keys_; }
  /// The source's RDB version; the dump of `read_copies` declares the newest.
  [[nodiscard]] int get_payload_version() const { return payload_version_; }
  /// The keys that exist on the source. The round and `selector` must outlive the result.
  [[nodiscard]] flow::Passes read_copies(const flow::Selector* selector);

 private:
  const Stop& stop_;
  std::vector<std::string> encoded_names_;
  std::vector<KeyCopier::Key> keys_;
  ScratchDump copies_;
  std::uint64_t install_offset_ = 0;
  int payload_version_ = 0;
  bool may_hide_keys_ = false;
};

}  // namespace rdbkit::source
