#include "mem_row.h"

#include <utility>

#include <fmt/format.h>

#include "rdbkit/format/cells.h"

namespace rdbkit::format {
namespace {

// All of a row but its key.
constexpr std::size_t kMaxCellBytes = 256;

// Names are short and of mixed sizes, which a copy of fixed size handles without a branch.
struct Name {
  std::array<char, 15> text{};
  std::uint8_t size = 0;

  constexpr Name() = default;
  constexpr explicit Name(std::string_view name) : size(static_cast<std::uint8_t>(name.size())) {
    std::ranges::copy(name, text.begin());
  }
  char* put(char* out) const { return store_le(out, *this) - sizeof(Name) + size; }
};

constexpr auto kTypeNames = [] {
  std::array<Name, rdb::kTypeCount> names;
  std::ranges::transform(rdb::kTypeNames, names.begin(), [](std::string_view name) { return Name(name); });
  return names;
}();

constexpr auto kEncodingNames = [] {
  std::array<Name, rdb::kEncodings.size()> names;
  std::ranges::transform(rdb::kEncodings, names.begin(), [](const auto& info) { return Name(info.name); });
  return names;
}();

}  // namespace

MemRowWriter::MemRowWriter(const Settings& settings) : settings_(settings), cells_(settings) {}

std::string MemRowWriter::header(const Settings& settings) {
  if (settings.tables_as_jsonl) return "";
  std::string header = "database,type,key,size_in_bytes,encoding,num_elements,len_largest_element,expiry\n";
  std::ranges::replace(header, ',', settings.delimiter);
  return header;
}

void MemRowWriter::write(Buffer& out, const rdb::Record& key, const memory::Shape& shape,
                         std::uint64_t size_in_bytes) {
  if (settings_.tables_as_jsonl) return write_json(out, key, shape, size_in_bytes);
  const char delimiter = settings_.delimiter;
  const char quote = settings_.quote;
  char* to = put_decimal(out.reserve(kMaxCellBytes), key.db);
  *to++ = delimiter;
  to = kTypeNames[std::to_underlying(key.type)].put(to);
  *to++ = delimiter;
  out.commit(to);
  cells_.write(out, key.key);

  to = out.reserve(kMaxCellBytes);
  *to++ = delimiter;
  *to++ = quote;
  to = put_size(to, size_in_bytes);
  *to++ = quote;
  *to++ = delimiter;
  to = kEncodingNames[static_cast<std::size_t>(key.encoding)].put(to);
  *to++ = delimiter;
  to = put_decimal(to, shape.elements);
  *to++ = delimiter;
  *to++ = quote;
  to = put_size(to, shape.largest_element);
  *to++ = quote;
  *to++ = delimiter;
  *to++ = quote;
  if (key.expires()) to = put_expiry(to, key);
  *to++ = quote;
  *to++ = '\n';
  out.commit(to);
}

void MemRowWriter::write_json(Buffer& out, const rdb::Record& key, const memory::Shape& shape,
                              std::uint64_t size_in_bytes) {
  out.append("{\"key\":");
  json_.write(out, key.key);
  char* to = put(put(out.reserve(kMaxCellBytes), R"(,"type":")"), name_of(key.type));
  to = put_decimal(put(to, R"(","number_elements":)"), shape.elements);
  to = put_decimal(put(to, ",\"database\":"), key.db);
  to = put_size(put(to, R"(,"used_memory":")"), size_in_bytes);
  if (key.expires()) to = put_expiry(put(to, R"(","expiry":")"), key);
  out.commit(put(to, "\"}\n"));
}

char* MemRowWriter::put_size(char* out, std::uint64_t bytes) const {
  if (!settings_.with_units) return put_decimal(out, bytes);
  return put_byte_size(out, bytes);
}

char* MemRowWriter::put_expiry(char* out, const rdb::Record& key) {
  return settings_.with_dates ? time_.put(out, key.expire_at_ms) : put_decimal(out, key.expire_at_ms);
}

}  // namespace rdbkit::format
