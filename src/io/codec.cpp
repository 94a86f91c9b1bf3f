#include "rdbkit/io/codec.h"

#include <vector>

#include "compression.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/read_start.h"

namespace rdbkit::io {
namespace {

constexpr std::size_t kStepBytes = 256 * limits::kKiB;

class DecodingSource final : public ByteSource {
 public:
  DecodingSource(std::unique_ptr<ByteSource> source, std::unique_ptr<Codec> decoder)
      : source_(std::move(source)), decoder_(std::move(decoder)) {}

  std::size_t read(char* to, std::size_t size) override {
    std::span<char> out(to, size);
    while (true) {
      if (!unread_.empty() || !between_frames_) between_frames_ = decoder_->step(unread_, out, false);
      if (out.size() < size) return size - out.size();
      if (!unread_.empty()) continue;
      unread_ = {input_.data(), source_->read(input_.data(), input_.size())};
      if (!unread_.empty()) continue;
      if (between_frames_) {
        decoder_->flush(out);
        return size - out.size();
      }
      fail(ErrorKind::truncated, "the compressed or encoded data is cut off after {} bytes",
           bytes_consumed());
    }
  }
  bool is_idle() override { return unread_.empty() && source_->is_idle(); }
  [[nodiscard]] std::uint64_t bytes_consumed() const override {
    return source_->bytes_consumed() - unread_.size();
  }

 private:
  std::unique_ptr<ByteSource> source_;
  std::unique_ptr<Codec> decoder_;
  std::vector<char> input_ = std::vector<char>(kStepBytes);
  std::string_view unread_;
  bool between_frames_ = true;
};

// Reads a source's first bytes before anyone asks for them.
class PeekedSource final : public ByteSource {
 public:
  PeekedSource(std::unique_ptr<ByteSource> source, std::span<char> start)
      : source_(std::move(source)), peeked_(read_start(*source_, start.size())) {
    peeked_.copy(start.data(), start.size());
  }

  std::size_t read(char* to, std::size_t size) override {
    if (peeked_.empty()) return source_->read(to, size);
    size = peeked_.copy(to, size);
    peeked_.erase(0, size);
    return size;
  }
  bool is_idle() override { return peeked_.empty() && source_->is_idle(); }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return source_->bytes_consumed(); }
  [[nodiscard]] std::optional<Seekable> seekable() const override { return source_->seekable(); }

 private:
  std::unique_ptr<ByteSource> source_;
  std::string peeked_;
};

class EncodingSink final : public ByteSink {
 public:
  EncodingSink(std::unique_ptr<ByteSink> sink, std::unique_ptr<Codec> encoder)
      : sink_(std::move(sink)), encoder_(std::move(encoder)) {}

  [[nodiscard]] Kind kind() const override { return sink_->kind(); }
  void write(std::string_view bytes) override {
    while (!bytes.empty()) step(bytes, false);
  }
  void finish() override {
    for (std::string_view nothing; !finished_;) finished_ = step(nothing, true);
    sink_->finish();
  }
  void commit() override {
    finish();
    sink_->commit();
  }
  void revert() noexcept override { sink_->revert(); }

 private:
  bool step(std::string_view& bytes, bool last) {
    std::span<char> out(output_);
    const bool ended = encoder_->step(bytes, out, last);
    sink_->write({output_.data(), output_.size() - out.size()});
    return ended;
  }

  std::unique_ptr<ByteSink> sink_;
  std::unique_ptr<Codec> encoder_;
  bool finished_ = false;
  std::vector<char> output_ = std::vector<char>(kStepBytes);
};

}  // namespace

std::unique_ptr<ByteSource> decode(std::unique_ptr<ByteSource> source, std::unique_ptr<Codec> decoder) {
  return std::make_unique<DecodingSource>(std::move(source), std::move(decoder));
}

std::unique_ptr<ByteSink> encode(std::unique_ptr<ByteSink> sink, std::unique_ptr<Codec> encoder) {
  return std::make_unique<EncodingSink>(std::move(sink), std::move(encoder));
}

std::unique_ptr<ByteSource> decompressed(std::unique_ptr<ByteSource> source) {
  std::array<char, sizeof(std::uint32_t)> magic{};
  source = std::make_unique<PeekedSource>(std::move(source), magic);
  const auto start = load_le<std::uint32_t>(magic.data());
  if (is_gzip(start)) return decode(std::move(source), make_gzip_decoder());
  if (is_zstd(start)) return decode(std::move(source), make_zstd_decoder());
  return source;
}

void check_output_extension(std::string_view name) {
  const std::string lower_name = lower_case(name);
  for (const std::string_view extension :
       {".7z",     ".age",     ".asc",  ".br",  ".bz2", ".enc",    ".gpg", ".lz",
        ".lz4",    ".lzma",    ".lzo",  ".pgp", ".rar", ".snappy", ".sz",  ".tar",
        ".tar.gz", ".tar.zst", ".tbz2", ".tgz", ".txz", ".xz",     ".z",   ".zip"}) {
    if (!lower_name.ends_with(extension)) continue;
    fail(ErrorKind::usage,
         "cannot write {}: the format {} is not supported; use .gz or .zst, or pipe stdout (-) into a "
         "program that "
         "writes it",
         name, extension);
  }
}

std::unique_ptr<ByteSink> compressed(std::unique_ptr<ByteSink> sink, std::string_view name) {
  const std::string lower_name = lower_case(name);
  if (lower_name.ends_with(".gz") || lower_name.ends_with(".gzip"))
    return encode(std::move(sink), make_gzip_encoder());
  if (lower_name.ends_with(".zst") || lower_name.ends_with(".zstd"))
    return encode(std::move(sink), make_zstd_encoder());
  return sink;
}

}  // namespace rdbkit::io
