#include "rdbkit/io/spooled_pipe.h"

namespace rdbkit::io {

using namespace std::chrono_literals;

SpooledPipe::SpooledPipe(Producer producer, std::size_t memory_bytes, Spool& spool, const Stop& stop)
    : stop_(&stop),
      log_(memory_bytes, spool, StreamLog::Released::go),
      thread_([this, produce = std::move(producer)] {
        try {
          produce([this](std::string_view bytes) { log_.append(bytes); }, stop_);
          log_.close();
        } catch (...) {
          log_.close(std::current_exception());
        }
      }) {}

bool SpooledPipe::wait_for_bytes(std::chrono::milliseconds timeout, std::size_t size) {
  stop_.check();
  return log_.wait_for(consumed_ + size, timeout);
}

std::string SpooledPipe::peek(std::size_t size) {
  std::string bytes(size, 0);
  bytes.resize(log_.read(consumed_, bytes.data(), size, 0ms));
  return bytes;
}

std::size_t SpooledPipe::read(char* to, std::size_t size) {
  while (!wait_for_bytes(50ms)) {
  }
  size = log_.read(consumed_, to, size, 0ms);
  log_.release(consumed_ += size);
  return size;
}

}  // namespace rdbkit::io
