#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "rdbkit/io/byte_source.h"
#include "rdbkit/io/stream_log.h"

namespace rdbkit::io {

/// Runs a producer on a thread of its own, and never makes it wait for the reader: what does not fit in
/// memory goes to the spool. If the producer throws, `read` throws the same.
class SpooledPipe final : public ByteSource {
 public:
  using Write = std::function<void(std::string_view)>;
  /// Must heed `stop`, which is requested when the pipe is destroyed.
  using Producer = std::function<void(const Write& write, const Stop& stop)>;

  /// `spool` and `stop` must outlive the pipe.
  SpooledPipe(Producer producer, std::size_t memory_bytes, Spool& spool, const Stop& stop);
  ~SpooledPipe() override { stop_.request(); }

  [[nodiscard]] std::size_t read(char* to, std::size_t size) override;
  [[nodiscard]] bool is_idle() override { return !wait_for_bytes(std::chrono::milliseconds(5)); }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return consumed_; }

  /// Whether `size` bytes have come or the producer has ended, after waiting up to `timeout` for that.
  /// Throws as `read` does.
  [[nodiscard]] bool wait_for_bytes(std::chrono::milliseconds timeout, std::size_t size = 1);

  /// Up to `size` of the next bytes, as far as they have come.
  [[nodiscard]] std::string peek(std::size_t size);

 private:
  Stop stop_;
  StreamLog log_;
  std::uint64_t consumed_ = 0;
  std::jthread thread_;
};

}  // namespace rdbkit::io
