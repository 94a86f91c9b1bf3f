#include "readers.h"

#include <array>
#include <utility>

#include "charset.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/base/utf8.h"

namespace rdbkit::rows {
namespace {

// Rows need some forty times the room of a file's shortest lines.
constexpr std::size_t kChunkBytes = 64 * limits::kKiB;

}  // namespace

std::optional<FileType> file_type_named(std::string_view name) {
  using enum FileType;
  static constexpr auto kNames = std::to_array<std::pair<std::string_view, FileType>>({{"csv", csv},
                                                                                       {"delimited", csv},
                                                                                       {"tsv", tsv},
                                                                                       {"psv", psv},
                                                                                       {"fw", fixed},
                                                                                       {"fixed", fixed},
                                                                                       {"json", json},
                                                                                       {"jsonl", jsonl},
                                                                                       {"ndjson", jsonl},
                                                                                       {"xml", xml}});
  const std::string lower = lower_case(name);
  for (const auto& [known, type] : kNames) {
    if (known == lower) return type;
  }
  return std::nullopt;
}

std::optional<FileType> file_type_of(std::string_view path) {
  std::string name = lower_case(path.starts_with("http") ? path.substr(0, path.find_first_of("?#")) : path);
  if (name.ends_with(".gz") || name.ends_with(".zst")) name.resize(name.rfind('.'));
  const std::size_t dot = name.rfind('.');
  return dot == std::string::npos ? std::nullopt : file_type_named(name.substr(dot + 1));
}

std::string usual_delimiter(FileType type) {
  if (type == FileType::tsv) return "\t";
  return type == FileType::psv ? "|" : ",";
}

std::unique_ptr<Reader> open_reader(std::unique_ptr<io::ByteSource> source, const ReadSettings& settings) {
  if (!settings.encoding.empty()) source = decoded(std::move(source), settings.encoding);
  if (settings.type == FileType::xml) return open_xml_reader(std::move(source), settings);
  const bool is_json = settings.type == FileType::json || settings.type == FileType::jsonl;
  return (is_json ? open_json_reader : open_table_reader)(std::move(source), settings);
}

std::uint64_t count_lines(std::string_view text) {
  const auto feeds = std::ranges::count(text, '\n');
  return static_cast<std::uint64_t>(feeds > 0 ? feeds : std::ranges::count(text, '\r'));
}

void TextReader::fill(Rows& rows, std::size_t wanted) {
  const std::size_t before = rows.bytes.size();
  for (rows.is_idle = false; rows.bytes.size() < wanted && !has_ended_;) {
    // What a slow pipe has sent goes on at once. A long record must double first, or it is scanned too often.
    rows.is_idle = rows.bytes.size() > before && before < kChunkBytes && source_->is_idle();
    if (rows.is_idle) return;
    const std::size_t room = wanted - rows.bytes.size();
    char* const to = rows.bytes.reserve(room);
    const std::size_t size = source_->read(to, room);
    rows.bytes.commit(to + size);
    has_ended_ = size == 0;
  }
}

PaddedView TextReader::checked(PaddedView text) const {
  const std::size_t valid = utf8::valid_prefix(text);
  if (valid + (has_ended_ ? 0 : utf8::unfinished_suffix(text)) < text.size()) {
    fail(ErrorKind::corrupt,
         "line {}: the text is not UTF-8; name its charset with --encoding, such as windows-1252 or UTF-16",
         line_ + count_lines(text.substr(0, valid)));
  }
  return text.slice(0, valid);
}

bool TextReader::next(Rows& rows) {
  constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
  while (rows.size() == 0 && !(has_ended_ && unparsed_.empty())) {
    if (unparsed_.size() > settings_.max_record_bytes) {
      fail(ErrorKind::unsupported,
           "line {}: a record is above the limit of {}, or has a quote that is never closed; "
           "--max-record-size raises the limit",
           line_, byte_size(settings_.max_record_bytes));
    }
    std::swap(rows.bytes, unparsed_);
    unparsed_.clear();
    fill(rows, std::min<std::uint64_t>(2 * rows.bytes.size(), settings_.max_record_bytes) + kChunkBytes);
    if (!has_begun_ && !checked(rows.bytes.view()).empty()) {
      has_begun_ = true;
      if (rows.bytes.view().starts_with(kByteOrderMark)) rows.bytes.drop_front(kByteOrderMark.size());
    }
    const std::size_t used = parse(checked(rows.bytes.view()), has_ended_, rows);
    if (used == 0) {
      std::swap(rows.bytes, unparsed_);
    } else {
      unparsed_.append(rows.bytes.view().substr(used));
    }
  }
  return rows.size() > 0;
}

}  // namespace rdbkit::rows
