#include "rdbkit/rdb/vector_set.h"

#include <bit>

#include "rdbkit/rdb/module.h"
#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {
namespace {

// The server's own limit is 65,536.
constexpr std::uint64_t kMaxDimension = 1 << 20;

void expect_tag(io::Cursor& in, ModuleTag expected) {
  if (read_module_tag(in) != expected) fail_at(in, "a vector set has an item of an unexpected kind");
}

}  // namespace

VectorSetReader::VectorSetReader(io::Cursor& in) : in_(in) {
  header_.dimension = number();
  left_ = header_.element_count = number();
  const std::uint64_t configuration = number();
  const std::uint64_t flags = number();
  if (header_.dimension > kMaxDimension || (configuration & 0xff) > 2 || flags > 3) {
    fail_at(in, "a vector set has an unknown dimension, quantisation or flag");
  }
  header_.quantization = static_cast<Quantization>(configuration & 0xff);
  header_.max_links = configuration >> 8 & 0xffff;
  has_attributes_ = (flags & 2) != 0;
  if ((flags & 1) != 0) {
    header_.input_dimension = number();
    header_.projection = string(projection_);
  }
}

const VectorSetReader::Member* VectorSetReader::next() {
  if (left_ == 0) {
    expect_tag(in_, ModuleTag::end);
    return nullptr;
  }
  --left_;
  member_.name = string(name_);
  if (has_attributes_) member_.attributes = string(attributes_);
  const PaddedView stored = string(stored_);
  std::uint64_t last = 0;
  for (std::uint64_t count = number(); count > 0; --count) last = number();
  decode(stored, last);
  member_.vector = vector_;
  return &member_;
}

std::uint64_t VectorSetReader::number() {
  expect_tag(in_, ModuleTag::unsigned_integer);
  return read_length(in_);
}

PaddedView VectorSetReader::string(Buffer& into) {
  expect_tag(in_, ModuleTag::string);
  return copy_string(in_, into);
}

void VectorSetReader::decode(PaddedView stored, std::uint64_t scales) {
  const auto norm = std::bit_cast<float>(static_cast<std::uint32_t>(scales));
  const auto range = std::bit_cast<float>(static_cast<std::uint32_t>(scales >> 32));
  const auto fill = [&](std::uint64_t bits_each, const auto& component) {
    if (stored.size() * 8 < header_.dimension * bits_each) {
      fail_at(in_, "a vector of {} dimensions has only {} bytes", header_.dimension, stored.size());
    }
    vector_.resize(header_.dimension);
    for (std::size_t index = 0; index < vector_.size(); ++index) vector_[index] = component(index);
  };
  const char* const data = stored.data();
  switch (header_.quantization) {
    case Quantization::none:
      fill(32, [&](std::size_t index) { return load_le<float>(data + 4 * index) * norm; });
      break;
    case Quantization::int8:
      fill(8, [&](std::size_t index) {
        return static_cast<float>(load_le<std::int8_t>(data + index)) * range / 127 * norm;
      });
      break;
    case Quantization::binary:
      fill(1,
           [&](std::size_t index) { return (byte_at(data + index / 8) >> index % 8 & 1) != 0 ? 1.F : -1.F; });
      break;
  }
}

}  // namespace rdbkit::rdb
