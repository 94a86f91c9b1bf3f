#include "rdbkit/base/score_text.h"

#include <dragonbox/dragonbox.h>

#include <array>
#include <cmath>
#include <limits>

#include "rdbkit/base/bytes.h"
#include "rdbkit/base/text.h"

namespace rdbkit {

char* put_score(char* out, double score) {
  if (std::signbit(score)) *out++ = '-';
  score = std::fabs(score);
  if (score == 0) return put(out, "0.0");
  if (std::isinf(score)) return put(out, "Infinity");
  // Java prints at least two digits and picks the nearest; only here does that differ from the shortest.
  if (score == std::numeric_limits<double>::denorm_min()) return put(out, "4.9E-324");

  const auto decimal = jkj::dragonbox::to_decimal(score, jkj::dragonbox::policy::sign::ignore);
  std::array<char, kMaxDecimalSize> buffer{};
  const std::string_view digits(buffer.data(), put_decimal(buffer.data(), decimal.significand));
  const int point = static_cast<int>(digits.size()) + decimal.exponent;  // digits before the point

  if (point > 7 || point < -2) {
    *out++ = digits.front();
    out = put(put(out, "."), digits.size() > 1 ? digits.substr(1) : "0");
    *out++ = 'E';
    return std::to_chars(out, out + 4, point - 1).ptr;
  }
  if (point <= 0) return put(put(out, std::string_view("0.00", static_cast<std::size_t>(2 - point))), digits);
  const auto whole = static_cast<std::size_t>(point);
  if (whole < digits.size()) return put(put(put(out, digits.substr(0, whole)), "."), digits.substr(whole));
  return put(put(put(out, digits), std::string_view("000000", whole - digits.size())), ".0");
}

}  // namespace rdbkit
