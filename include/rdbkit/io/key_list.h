#pragma once

#include <functional>
#include <memory>

#include "rdbkit/io/spool.h"

namespace rdbkit::io {

/// Any number of keys' names, each with its database, in bounded memory.
class KeyList {
 public:
  using Handler = std::function<void(std::uint64_t db, std::string_view key)>;

  /// `spool` must outlive the list.
  explicit KeyList(Spool& spool) : spool_(spool) {}

  void add(std::uint64_t db, std::string_view key);
  [[nodiscard]] std::uint64_t size() const { return size_; }
  /// In the order in which they were added. Thread-safe while nothing is added.
  void for_each(const Handler& handler) const;

 private:
  Spool& spool_;
  std::unique_ptr<SpillFile> file_;
  Buffer waiting_;
  std::uint64_t size_ = 0;
};

}  // namespace rdbkit::io
