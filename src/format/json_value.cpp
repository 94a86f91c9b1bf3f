#include "rdbkit/format/json_value.h"

#include <charconv>

#include "json_stream.h"
#include "rdbkit/format/cells.h"
#include "rdbkit/rdb/vector_set.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::format {
namespace {

using rdb::Element;
using rdb::Type;

// JSON has no number for these.
void write_number(Buffer& out, double number) {
  if (std::isnan(number)) return out.append("\"NaN\"");
  if (std::isinf(number)) return out.append(number > 0 ? "\"Infinity\"" : "\"-Infinity\"");
  write_score(out, number);
}

void write_floats(Buffer& out, const void* floats, std::size_t count) {
  out.push('[');
  for (std::size_t index = 0; index < count; ++index) {
    if (index > 0) out.push(',');
    const auto number = load_le<float>(static_cast<const char*>(floats) + index * sizeof(float));
    if (std::isfinite(number)) {
      char* const to = out.reserve(kMaxScoreSize);
      out.commit(std::to_chars(to, to + kMaxScoreSize, number).ptr);
    } else {
      write_number(out, static_cast<double>(number));
    }
  }
  out.push(']');
}

class CollectionWriter : public rdb::Visitor {
 public:
  CollectionWriter(const Quoter& quoter, Buffer& out, Type type, bool whole)
      : quoter_(quoter), out_(out), type_(type), comma_(whole ? 0 : 1) {}

  void begin(const rdb::ValueHead& head) {
    if (type_ == Type::stream) return out_.append("{\"entries\":[");
    if (type_ != Type::array) return out_.push(is_json_array() ? '[' : '{');
    out_.append("{\"cursor\":");
    out_.append(head.array_cursor ? std::to_string(*head.array_cursor) : "null");
    out_.append(",\"elements\":{");
  }
  void end() {
    if (type_ == Type::array) out_.push('}');
    out_.push(is_json_array() ? ']' : '}');
  }

  [[gnu::always_inline]] void member(const Element& member) {
    separate();
    quoter_.write(out_, member);
  }
  [[gnu::always_inline]] void scored(const Element& name, double score) {
    member(name);
    out_.push(':');
    write_number(out_, score);
  }
  [[gnu::always_inline]] void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    member(name);
    out_.push(':');
    if (type_ == Type::ttlhash) [[unlikely]]
      return expiring_value(value, expire_at_ms);
    quoter_.write(out_, value);
  }
  void slot(std::uint64_t index, const Element& value) {
    separate();
    out_.push('"');
    write_decimal(out_, index);
    out_.append("\":");
    quoter_.write(out_, value);
  }

  // Pairs, not an object, because a name can repeat within an entry.
  void entry_begin(rdb::StreamId id, std::uint64_t /*field_count*/) {
    separate();
    out_.append("{\"id\":");
    write_json_id(out_, id);
    out_.append(",\"fields\":[");
    comma_ = 0;
  }
  [[gnu::always_inline]] void entry_field(const Element& name, const Element& value) {
    separate();
    out_.push('[');
    quoter_.write(out_, name);
    out_.push(',');
    quoter_.write(out_, value);
    out_.push(']');
  }
  void entry_end() {
    out_.append("]}");
    comma_ = 1;
  }
  void tail(io::Cursor& in, rdb::Encoding encoding) {
    out_.push(']');
    write_json_stream_state(in, encoding, quoter_, out_);
  }

 private:
  [[nodiscard]] bool is_json_array() const { return type_ == Type::list || type_ == Type::set; }

  [[gnu::always_inline]] void separate() {
    char* const to = out_.reserve(1);
    *to = ',';
    out_.commit(to + comma_);
    comma_ = 1;
  }

  [[gnu::noinline]] void expiring_value(const Element& value, std::int64_t expire_at_ms) {
    out_.append("{\"value\":");
    quoter_.write(out_, value);
    out_.append(",\"ttl\":");
    write_decimal(out_, expire_at_ms);
    out_.push('}');
  }

  const Quoter& quoter_;
  Buffer& out_;
  Type type_;
  std::size_t comma_;
};

}  // namespace

void JsonValueWriter::write(const rdb::Record& record, const rdb::Piece& piece,
                            const convert::Target& target) {
  if (record.type == Type::string) {
    io::RangeCursor in(record.value(), scratch_.window);
    quoter_.write(out_, scratch_.first.read(in, rdb::read_string_header(in)));
  } else if (record.type == Type::module) {
    write_module(record, target);
  } else if (record.type == Type::vectorset) {
    write_vector_set(record);
  } else {
    CollectionWriter writer(quoter_, out_, record.type, piece.part == rdb::Piece::Part::whole);
    walk(record, scratch_, writer, piece);
    if (piece.closes()) writer.end();
  }
}

void JsonValueWriter::write_module(const rdb::Record& record, const convert::Target& target) {
  const rdb::ModuleId module = rdb::module_of(record);
  out_.append(fmt::format(R"({{"module":"{}","version":{},"size":{},"payload":)", module.name(),
                          module.version(), record.value().size()));
  const convert::Plan as_stored(record);
  quoter_.write_base64(out_, payloads_.of_key(record, as_stored, target));
  out_.push('}');
}

void JsonValueWriter::write_vector_set(const rdb::Record& record) {
  constexpr std::array<std::string_view, 3> kQuantizations = {"f32", "int8", "bin"};
  io::RangeCursor in(rdb::find_tail(record, scratch_), scratch_.window);
  rdb::VectorSetReader reader(in);
  const rdb::VectorSetReader::Header& header = reader.header();
  out_.append(fmt::format(R"({{"dimension":{},"quantization":"{}","m":{},)", header.dimension,
                          kQuantizations.at(static_cast<std::size_t>(header.quantization)),
                          header.max_links));
  if (header.input_dimension != 0) {
    out_.append(fmt::format(R"("input_dimension":{},"projection":)", header.input_dimension));
    write_floats(out_, header.projection.data(), header.projection.size() / sizeof(float));
    out_.push(',');
  }
  out_.append("\"elements\":[");
  for (std::string_view opening = "{\"name\":"; const auto* member = reader.next(); opening = ",{\"name\":") {
    out_.append(opening);
    quoter_.write(out_, member->name);
    out_.append(",\"vector\":");
    write_floats(out_, member->vector.data(), member->vector.size());
    if (!member->attributes.empty()) {
      out_.append(",\"attributes\":");
      quoter_.write(out_, member->attributes);
    }
    out_.push('}');
  }
  out_.append("]}");
}

}  // namespace rdbkit::format
