#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/buffer.h"
#include "rdbkit/io/byte_range.h"

namespace rdbkit::resp {

/// A command as a list of arguments, of which the first is its name. The arguments are views, in memory or on
/// disk, and their bytes must outlive the command. Copying and editing a command copies none of those bytes.
class Command {
 public:
  /// Becomes the command at the front of `bytes`, which begin at `offset`. Returns false if it is incomplete.
  [[nodiscard]] bool parse(PaddedView bytes, std::uint64_t offset = 0);

  /// The bytes that `parse` consumed; empty after an edit.
  [[nodiscard]] const io::ByteRange& stored() const { return stored_; }
  [[nodiscard]] std::size_t size() const { return arguments_.size(); }
  [[nodiscard]] std::span<const io::ByteRange> arguments() const { return arguments_; }
  [[nodiscard]] bool is_in_memory() const;
  /// The total size of the arguments.
  [[nodiscard]] std::uint64_t count_bytes() const;

  /// An argument, or an empty string if `index` is out of range. An argument on disk is loaded.
  [[nodiscard]] PaddedView view(std::size_t index) const {
    if (index >= size()) return {};
    if (!arguments_[index].in_memory()) [[unlikely]]
      load(index);
    return arguments_[index].view();
  }
  [[nodiscard]] std::string text(std::size_t index) const { return std::string(view(index)); }
  /// An argument in lower case, if it is short enough to be an option; otherwise empty.
  [[nodiscard]] std::string word(std::size_t index) const;
  /// The index of the first argument from `from` on that is the option `name`.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name, std::size_t from) const;

  /// Edits. Indexes beyond the last argument are ignored.
  void clear();
  void append(const io::ByteRange& argument);
  void append(PaddedView argument) { append(io::ByteRange(argument)); }
  void replace(std::size_t index, const io::ByteRange& argument);
  void replace(std::size_t index, PaddedView argument) { replace(index, io::ByteRange(argument)); }
  void erase(std::size_t index, std::size_t count = 1);

  /// Appends the command to `out` in RESP.
  void write(Buffer& out) const;

 private:
  void load(std::size_t index) const;

  io::ByteRange stored_;
  mutable std::vector<io::ByteRange> arguments_;
  mutable std::vector<std::shared_ptr<Buffer>> loaded_;
};

}  // namespace rdbkit::resp
