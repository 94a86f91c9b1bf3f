#pragma once

#include "rdbkit/base/buffer.h"
#include "rdbkit/base/score_text.h"
#include "rdbkit/base/text.h"

/// Numbers, as the text formats write them.
namespace rdbkit::format {

template <std::integral Integer>
void write_decimal(Buffer& out, Integer number) {
  out.commit(put_decimal(out.reserve(kMaxDecimalSize), number));
}

inline void write_score(Buffer& out, double score) {
  out.commit(put_score(out.reserve(kMaxScoreSize), score));
}

}  // namespace rdbkit::format
