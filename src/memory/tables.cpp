#include "tables.h"

#include <cmath>

#include "layout.h"

namespace rdbkit::memory {
namespace {

// A bucket holds seven elements, or six and a link to the next.
double bucket_table_bytes(const Model& model, std::uint64_t elements) {
  constexpr std::uint64_t kBucketBytes = 64;
  constexpr std::uint64_t kPerBucket = 7;
  constexpr std::uint64_t kMostInOneChain = 25;
  const std::uint64_t buckets = std::bit_ceil((elements * 5 + 31) / 32);
  double children = 0;
  if (buckets > 1) {
    // The binomial distribution of a chain's length.
    const double odds = 1 / static_cast<double>(buckets - 1);
    double chance = std::exp(static_cast<double>(elements) * std::log1p(-1 / static_cast<double>(buckets)));
    for (std::uint64_t length = 1; length <= std::min(elements, kMostInOneChain); ++length) {
      chance *= odds * static_cast<double>(elements - length + 1) / static_cast<double>(length);
      const std::uint64_t links = length > kPerBucket ? (length - 2) / (kPerBucket - 1) : 0;
      children += chance * static_cast<double>(links * buckets);
    }
  }
  return static_cast<double>(model.allocation(buckets * kBucketBytes)) + children * kBucketBytes;
}

}  // namespace

double occupied(double places, double items) {
  return places <= 1 ? 1 : -places * std::expm1(items * std::log1p(-1 / places));
}

double table_bytes(const Model& model, std::uint64_t elements, Entries entries) {
  constexpr double kCollisionBytes = 16;
  if (model.design == Model::Design::valkey) return bucket_table_bytes(model, elements);
  const std::uint64_t buckets = std::bit_ceil(std::max<std::uint64_t>(elements, 4));
  const auto count = static_cast<double>(elements);
  return static_cast<double>(model.allocation(buckets * kPointerBytes)) +
         (entries == Entries::for_all
              ? count * static_cast<double>(model.allocation(kTableEntryBytes))
              : kCollisionBytes * std::max(0.0, count - occupied(static_cast<double>(buckets), count)));
}

}  // namespace rdbkit::memory
