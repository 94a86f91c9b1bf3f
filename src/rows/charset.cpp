#include "charset.h"

#include <iconv.h>

#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/io/codec.h"

namespace rdbkit::rows {
namespace {

class Converter final : public io::Codec {
 public:
  Converter(const std::string& charset, bool decodes)
      : charset_(charset),
        decodes_(decodes),
        state_(decodes ? ::iconv_open("UTF-8", charset.c_str()) : ::iconv_open(charset.c_str(), "UTF-8")) {
    if (reinterpret_cast<std::intptr_t>(state_) == -1)
      fail(ErrorKind::usage, "--encoding: \"{}\" is not a charset that iconv -l lists", charset);
  }
  Converter(const Converter&) = delete;
  Converter& operator=(const Converter&) = delete;
  ~Converter() override { ::iconv_close(state_); }

  bool step(std::string_view& in, std::span<char>& out, bool last) override {
    if (converted_.empty()) convert(std::exchange(in, {}), last);
    const std::size_t size = converted_.copy(out.data(), out.size());
    converted_.remove_prefix(size);
    out = out.subspan(size);
    return converted_.empty() && unfinished_.empty();
  }

  void flush(std::span<char>& out) override {
    std::string_view nothing;
    step(nothing, out, true);
  }

 private:
  void convert(std::string_view in, bool last) {
    constexpr std::size_t kMostGrowth = 4;
    unfinished_ += in;
    output_.resize(kMostGrowth * (unfinished_.size() + 2));
    char* from = unfinished_.data();
    char* to = output_.data();
    std::size_t left = unfinished_.size();
    std::size_t room = output_.size();
    if (::iconv(state_, &from, &left, &to, &room) == static_cast<std::size_t>(-1) && errno == EILSEQ) {
      if (!decodes_)
        fail(ErrorKind::loss, "the data has a character that {} lacks; leave out --encoding", charset_);
      fail(ErrorKind::corrupt, "byte {} is not {}, which --encoding names",
           passed_ + unfinished_.size() - left, charset_);
    }
    // Some charsets hold a letter back for an accent, or must end in their first state.
    if (last) ::iconv(state_, nullptr, nullptr, &to, &room);
    converted_ = {output_.data(), output_.size() - room};
    passed_ += unfinished_.size() - left;
    unfinished_.erase(0, unfinished_.size() - left);
  }

  std::string charset_;
  bool decodes_;
  iconv_t state_;
  std::string unfinished_;
  std::string output_;
  std::string_view converted_;
  std::uint64_t passed_ = 0;
};

}  // namespace

std::unique_ptr<io::ByteSource> decoded(std::unique_ptr<io::ByteSource> source, const std::string& charset) {
  return io::decode(std::move(source), std::make_unique<Converter>(charset, true));
}

std::unique_ptr<io::ByteSink> encoded(std::unique_ptr<io::ByteSink> sink, const std::string& charset) {
  return io::encode(std::move(sink), std::make_unique<Converter>(charset, false));
}

}  // namespace rdbkit::rows
