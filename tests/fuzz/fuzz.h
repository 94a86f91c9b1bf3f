#pragma once

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/error.h"
#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/byte_source.h"

/// A target defines `run`. It may throw an Error for any input, and nothing else.
namespace rdbkit::fuzz {

void run(PaddedView input);

inline constexpr std::array kServers = {"redis-2.8", "redis-7.4", "valkey-9.1"};

inline void require(bool holds) {
  if (!holds) std::abort();
}

/// nullopt in place of an Error.
template <typename Function>
std::optional<std::string> result_of(const Function& function) {
  try {
    return function();
  } catch (const Error&) {
    return std::nullopt;
  }
}

/// Takes a byte from the front of the input, to choose among `count` ways to read the rest.
inline std::size_t take_choice(PaddedView& input, std::size_t count) {
  if (input.empty()) return 0;
  const std::size_t choice = byte_at(input.data()) % count;
  input = input.slice(1, input.size() - 1);
  return choice;
}

class MemoryFile final : public io::RandomAccess {
 public:
  explicit MemoryFile(std::string_view bytes) : bytes_(bytes) {}
  void read_at(std::uint64_t offset, char* to, std::size_t size) const override {
    bytes_.copy(to, size, offset);
  }

 private:
  std::string_view bytes_;
};

inline io::ByteSource::Seekable as_file(std::string_view bytes) {
  return {std::make_shared<MemoryFile>(bytes), bytes.size()};
}

class NullSink final : public io::ByteSink {
  [[nodiscard]] Kind kind() const override { return Kind::in_place; }
  void write(std::string_view /*bytes*/) override {}
  void commit() override {}
};

}  // namespace rdbkit::fuzz

// libFuzzer's entry, once in each program.
// NOLINTNEXTLINE(readability-identifier-naming, misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  // Exactly the padding that is promised, so that a read beyond it is caught.
  std::vector<char> padded(size + rdbkit::kPadding);
  std::copy_n(data, size, padded.begin());
  try {
    rdbkit::fuzz::run(rdbkit::PaddedView(padded.data(), size));
  } catch (const rdbkit::Error&) {
    return 0;
  }
  return 0;
}
