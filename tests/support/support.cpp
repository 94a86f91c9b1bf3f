#include "support/support.h"

#include <filesystem>

#include "rdbkit/flow/driver.h"
#include "rdbkit/format/format.h"
#include "rdbkit/io/file.h"
#include "rdbkit/rdb/dump_reader.h"

namespace rdbkit::test {
namespace {

struct Bytes final : io::RandomAccess {
  explicit Bytes(std::string bytes) : content(std::move(bytes)) {}
  void read_at(std::uint64_t offset, char* to, std::size_t size) const override {
    if (content.copy(to, size, offset) != size) throw std::logic_error("read past the end");
  }

  std::string content;
};

class MemorySource final : public io::ByteSource {
 public:
  MemorySource(std::string bytes, std::optional<std::size_t> read_size)
      : bytes_(std::make_shared<Bytes>(std::move(bytes))), read_size_(read_size) {}

  std::size_t read(char* to, std::size_t size) override {
    size = bytes_->content.copy(to, std::min(size, read_size_.value_or(size)), consumed_);
    consumed_ += size;
    return size;
  }
  bool is_idle() override { return read_size_ && ++polls_ % 7 == 0; }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return consumed_; }
  [[nodiscard]] std::optional<Seekable> seekable() const override {
    return read_size_ ? std::nullopt : std::optional(Seekable{bytes_, bytes_->content.size()});
  }

 private:
  std::shared_ptr<Bytes> bytes_;
  std::optional<std::size_t> read_size_;
  std::size_t consumed_ = 0;
  std::size_t polls_ = 0;
};

struct MemorySink final : io::ByteSink {
  [[nodiscard]] Kind kind() const override { return Kind::atomic; }
  void write(std::string_view bytes) override { content += bytes; }
  void commit() override {}

  std::string content;
};

rdb::DumpInfo named(std::string name) {
  rdb::DumpInfo info;
  info.name = std::move(name);
  return info;
}

class OneDump final : public flow::Source {
 public:
  OneDump(io::ByteSource& bytes, io::Spool& spool) : reader_(bytes, named("dump"), spool) {}

  bool next(flow::Batch& batch) override {
    if (reader_.ending()) return false;
    reader_.read(batch);
    return true;
  }
  [[nodiscard]] std::optional<std::uint64_t> total_bytes() const override { return std::nullopt; }
  [[nodiscard]] std::vector<std::string> warnings() const override { return {}; }

 private:
  rdb::DumpReader reader_;
};

}  // namespace

std::size_t between(Random& random, std::size_t low, std::size_t high) {
  return low + random() % (high - low + 1);
}

std::string random_bytes(Random& random, std::size_t size) {
  std::string bytes(size, '\0');
  for (char& byte : bytes) byte = static_cast<char>(random());
  return bytes;
}

std::string failure_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "";
}

std::string sample(std::string_view name) {
  return io::read_small_file(fmt::format("{}/{}", RDBKIT_TEST_DATA, name), 1 << 20);
}

std::unique_ptr<io::ByteSource> file_of(std::string bytes) {
  return std::make_unique<MemorySource>(std::move(bytes), std::nullopt);
}

std::unique_ptr<io::ByteSource> pipe_of(std::string bytes, std::size_t read_size) {
  return std::make_unique<MemorySource>(std::move(bytes), read_size);
}

std::string convert(io::ByteSource& dump, std::string_view format, std::size_t threads) {
  Stop stop;
  io::Spool spool(std::filesystem::temp_directory_path(), io::Spool::kUnlimited, stop);
  OneDump source(dump, spool);
  MemorySink sink;
  const format::Settings settings;
  flow::Tally tally;
  flow::run({source, stop, threads}, *format::find_format(format)->open({settings, sink, spool}), tally);
  return std::move(sink.content);
}

}  // namespace rdbkit::test
