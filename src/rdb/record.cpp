#include "rdbkit/rdb/record.h"
#include "rdbkit/base/text.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::rdb {

Piece BigRecord::piece(const Record& record, std::size_t index) const {
  Piece piece = {.part = index == 0 ? Piece::Part::head : Piece::Part::tail,
                 .head = head,
                 .items = {},
                 .tail = record.stored.between(cuts.back().offset, record.stored.end())};
  if (index > 0 && index < cuts.size()) {
    piece.part = Piece::Part::items;
    piece.head.item_count = cuts[index].items_before - cuts[index - 1].items_before;
    piece.items = record.stored.between(cuts[index - 1].offset, cuts[index].offset);
  }
  return piece;
}

std::string library_name(std::string_view code) {
  for (const std::string_view word : split(code.substr(0, code.find('\n')), " \t\r\"'")) {
    if (lower_case(word).starts_with("name=")) return std::string(word.substr(word.find('=') + 1));
  }
  return std::string(code);
}

std::string aux_value(const Record& aux) {
  Buffer window;
  Buffer text;
  io::RangeCursor in(aux.value(), window);
  return std::string(copy_string(in, text));
}

std::optional<TableSizes> table_sizes_after(const Record& record) {
  if (record.kind == Record::Kind::select_db) return TableSizes();
  if (record.kind != Record::Kind::resize) return std::nullopt;
  Buffer window;
  io::RangeCursor in(record.stored, window);
  in.skip(1);
  return TableSizes{read_length(in), read_length(in)};
}

Record record_of_payload(const io::ByteRange& payload) {
  if (payload.size() <= kPayloadFooterBytes) fail(ErrorKind::corrupt, "a payload is too short");
  Record record;
  record.stored = payload.between(payload.offset(), payload.end() - kPayloadFooterBytes);
  Buffer window;
  const bool is_valkey =
      io::RangeCursor(payload.between(record.stored.end(), payload.end()), window).fixed<std::uint16_t>() ==
      kValkeyVersion;
  io::RangeCursor in(record.stored, window);
  std::uint8_t type = in.byte();
  if (type == opcode::kMetadataOrSlotImport) {
    skip_key_metadata(in);
    type = in.byte();
  }
  const std::optional<Encoding> encoding = encodings_of(is_valkey ? Family::valkey : Family::redis)[type];
  if (!encoding) fail(ErrorKind::unsupported, "a payload has the unknown type {}", type);
  record.encoding = *encoding;
  record.type = info_of(*encoding).type;
  record.header_size = static_cast<std::uint32_t>(in.offset() - payload.offset());
  if (record.type == Type::module && module_of(record).is_vector_set()) record.type = Type::vectorset;
  return record;
}

}  // namespace rdbkit::rdb
