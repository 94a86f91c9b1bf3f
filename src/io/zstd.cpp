#include <zstd.h>
#include <zstd_errors.h>

#include <new>

#include "compression.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {
namespace {

template <typename Call>
std::size_t run_on(std::string_view& in, std::span<char>& out, const Call& call) {
  ZSTD_inBuffer input = {in.data(), in.size(), 0};
  ZSTD_outBuffer output = {out.data(), out.size(), 0};
  const std::size_t status = call(&output, &input);
  in.remove_prefix(input.pos);
  out = out.subspan(output.pos);
  return status;
}

class ZstdDecoder final : public Codec {
 public:
  ZstdDecoder() {
    if (!context_) throw std::bad_alloc();
  }

  bool step(std::string_view& in, std::span<char>& out, bool /*last*/) override {
    const std::size_t status = run_on(
        in, out, [&](auto* to, auto* from) { return ZSTD_decompressStream(context_.get(), to, from); });
    if (ZSTD_getErrorCode(status) == ZSTD_error_frameParameter_windowTooLarge) {
      fail(ErrorKind::unsupported,
           "the zstd window is above 128 MiB; pipe the file through zstd -dc --long=31");
    }
    if (ZSTD_isError(status) != 0) {
      fail(ErrorKind::corrupt, "the zstd data is damaged: {}", ZSTD_getErrorName(status));
    }
    return status == 0;
  }

 private:
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
};

class ZstdEncoder final : public Codec {
 public:
  ZstdEncoder() {
    if (!context_) throw std::bad_alloc();
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
    // Each worker holds a few jobs of this size, which must fit beside the batches.
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_nbWorkers, 4);
    ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_jobSize, static_cast<int>(limits::kMiB));
  }

  bool step(std::string_view& in, std::span<char>& out, bool last) override {
    const std::size_t status = run_on(in, out, [&](auto* to, auto* from) {
      return ZSTD_compressStream2(context_.get(), to, from, last ? ZSTD_e_end : ZSTD_e_continue);
    });
    if (ZSTD_isError(status) != 0)
      fail(ErrorKind::io, "zstd compression failed: {}", ZSTD_getErrorName(status));
    return last && status == 0;
  }

 private:
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context_{ZSTD_createCCtx(), ZSTD_freeCCtx};
};

}  // namespace

bool is_zstd(std::uint32_t start) {
  // pzstd begins its files with a skippable frame.
  return start == ZSTD_MAGICNUMBER || (start & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START;
}

std::unique_ptr<Codec> make_zstd_decoder() { return std::make_unique<ZstdDecoder>(); }

std::unique_ptr<Codec> make_zstd_encoder() { return std::make_unique<ZstdEncoder>(); }

}  // namespace rdbkit::io
