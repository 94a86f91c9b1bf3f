// gzip through ISA-L, which is several times faster than zlib in both directions.

#include <isa-l/igzip_lib.h>

#include <algorithm>
#include <vector>

#include "compression.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {
namespace {

template <typename State, typename Call>
int run_on(State& state, std::string_view& in, std::span<char>& out, const Call& call) {
  const auto in_size = static_cast<std::uint32_t>(std::min(in.size(), limits::kMiB));
  const auto out_size = static_cast<std::uint32_t>(std::min(out.size(), limits::kMiB));
  state.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(in.data()));
  state.avail_in = in_size;
  state.next_out = reinterpret_cast<std::uint8_t*>(out.data());
  state.avail_out = out_size;
  const int status = call(&state);
  in.remove_prefix(in_size - state.avail_in);
  out = out.subspan(out_size - state.avail_out);
  return status;
}

class GzipDecoder final : public Codec {
 public:
  GzipDecoder() {
    isal_inflate_init(&state_);
    isal_gzip_header_init(&header_);
  }

  bool step(std::string_view& in, std::span<char>& out, bool /*last*/) override {
    if (in_header_) {
      // isal_inflate would read the header too, but forgets its flags when it arrives in parts.
      const int status = run_on(state_, in, out,
                                [&](inflate_state* state) { return isal_read_gzip_header(state, &header_); });
      if (status == ISAL_END_INPUT) return false;
      if (status != ISAL_DECOMP_OK) fail(ErrorKind::corrupt, "the gzip data has a damaged header");
      state_.crc_flag = ISAL_GZIP_NO_HDR_VER;
      in_header_ = false;
    }
    const int status = run_on(state_, in, out, isal_inflate);
    if (status == ISAL_INCORRECT_CHECKSUM) fail(ErrorKind::corrupt, "the gzip data fails its checksum");
    if (status != ISAL_DECOMP_OK) fail(ErrorKind::corrupt, "the gzip data is damaged");
    if (state_.block_state != ISAL_BLOCK_FINISH) return false;
    isal_inflate_reset(&state_);
    isal_gzip_header_init(&header_);
    in_header_ = true;
    return true;
  }

 private:
  inflate_state state_{};
  isal_gzip_header header_{};
  bool in_header_ = true;
};

class GzipEncoder final : public Codec {
 public:
  GzipEncoder() {
    isal_deflate_init(&state_);
    state_.gzip_flag = IGZIP_GZIP;
    state_.level = 2;
    state_.level_buf = tables_.data();
    state_.level_buf_size = static_cast<std::uint32_t>(tables_.size());
  }

  bool step(std::string_view& in, std::span<char>& out, bool last) override {
    state_.end_of_stream = last ? 1 : 0;
    if (run_on(state_, in, out, isal_deflate) != COMP_OK) fail(ErrorKind::io, "gzip compression failed");
    return state_.internal_state.state == ZSTATE_END;
  }

 private:
  isal_zstream state_{};
  std::vector<std::uint8_t> tables_ = std::vector<std::uint8_t>(ISAL_DEF_LVL2_DEFAULT);
};

}  // namespace

bool is_gzip(std::uint32_t start) { return (start & 0xffff) == 0x8b1f; }

std::unique_ptr<Codec> make_gzip_decoder() { return std::make_unique<GzipDecoder>(); }

std::unique_ptr<Codec> make_gzip_encoder() { return std::make_unique<GzipEncoder>(); }

}  // namespace rdbkit::io
