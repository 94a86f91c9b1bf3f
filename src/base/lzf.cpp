#include "rdbkit/base/lzf.h"

#include <algorithm>
#include <array>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/simd.h"

namespace rdbkit::lzf {
namespace {

constexpr std::size_t kMaxTokenBytes = 33;
constexpr std::size_t kMaxCopyBytes = 264;
constexpr std::size_t kMaxDistance = 8192;
constexpr std::size_t kStepBytes = 64 * limits::kKiB;
constexpr std::size_t kBlock = std::size_t{2} * simd::kWidth;

struct Progress {
  const char* in;
  char* out;
};

// Both loads come first, so the block may overlap its source.
void copy_block(char* to, const char* from) {
  const simd::Bytes low = simd::load(from);
  const simd::Bytes high = simd::load(from + simd::kWidth);
  simd::store(to, low);
  simd::store(to + simd::kWidth, high);
}

// A copy may run into its own output, which repeats a pattern: the distance then doubles with each step.
void copy_long(char* out, std::size_t distance, std::size_t size) {
  const char* const end = out + size;
  for (; distance < kBlock && out < end; distance *= 2) {
    copy_block(out, out - distance);
    out += distance;
  }
  for (; out < end; out += kBlock) copy_block(out, out - distance);
}

// Expands every token that starts before both stops. The last one may overrun them, so the caller
// provides slack and checks the result. Literals and copies alternate unpredictably, so both take the
// same path, chosen by masks and not by a branch.
Progress run(Progress at, const char* in_stop, const char* history, const char* out_stop) {
  auto [in, out] = at;
  while (in < in_stop && out < out_stop) {
    const std::size_t control = byte_at(in);
    const std::size_t literal = 0 - static_cast<std::size_t>(control < 32);
    const auto extended = static_cast<std::size_t>(control >= 224);
    const std::size_t copy_size = (control >> 5) + 2 + (byte_at(in + 1) & (0 - extended));
    const std::size_t size = (literal & (control + 1)) | (~literal & copy_size);
    const std::size_t distance = ~literal & (((control & 31) << 8) + byte_at(in + 1 + extended) + 1);
    if (distance > static_cast<std::size_t>(out - history)) [[unlikely]] {
      fail(ErrorKind::corrupt, "compressed string refers to bytes before its start");
    }
    if (size > std::min(kBlock, distance | literal)) [[unlikely]] {
      copy_long(out, distance, size);
    } else {
      const std::array<const char*, 2> sources = {out - distance, in + 1};
      copy_block(out, sources[literal & 1]);
    }
    in += 2 + extended + (literal & control);
    out += size;
  }
  return {in, out};
}

[[noreturn]] void fail_size() {
  fail(ErrorKind::corrupt, "compressed string does not expand to its stated size");
}

}  // namespace

PaddedView expand(PaddedView packed, std::size_t size, Buffer& out) {
  out.clear();
  char* const begin = out.reserve(size + kMaxCopyBytes);
  const char* const in_end = packed.data() + packed.size();
  const Progress end = run({packed.data(), begin}, in_end, begin, begin + size);
  if (end.in != in_end || end.out != begin + size) fail_size();
  out.commit(end.out);
  return PaddedView(begin, size);
}

void Expander::feed(std::string_view packed) {
  while (!packed.empty()) {
    const std::string_view step = packed.substr(0, kStepBytes);
    packed_.append(step);
    packed.remove_prefix(step.size());
    expand_up_to(kMaxTokenBytes - 1);
  }
}

void Expander::finish() {
  expand_up_to(0);
  if (missing_ != 0) fail_size();
}

void Expander::expand_up_to(std::size_t unread_bytes) {
  if (packed_.size() <= unread_bytes) return;
  const char* const in_begin = packed_.view().data();
  const char* const in_end = in_begin + packed_.size();
  const char* in = in_begin;
  while (in < in_end - unread_bytes) {
    char* const out = window_.reserve(kStepBytes + kMaxCopyBytes);
    const Progress end = run({in, out}, in_end - unread_bytes, out - window_.size(), out + kStepBytes);
    const auto size = static_cast<std::size_t>(end.out - out);
    if (end.in > in_end || size > missing_) fail_size();
    missing_ -= size;
    handler_(PaddedView(out, size));
    window_.commit(end.out);
    window_.drop_front(window_.size() - std::min(window_.size(), kMaxDistance));
    in = end.in;
  }
  packed_.drop_front(static_cast<std::size_t>(in - in_begin));
}

}  // namespace rdbkit::lzf
