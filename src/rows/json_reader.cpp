// JSON and JSON lines. Records are cut apart here, so that memory follows the largest and a bad one can be
// skipped.

#include "json.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/simd.h"
#include "rdbkit/base/text.h"
#include "readers.h"

namespace rdbkit::rows {
namespace {

// The end of the object or array that begins `text`; 0 if it is not whole yet.
std::size_t end_of_value(PaddedView text) {
  std::size_t depth = 0;
  std::size_t escaped = SIZE_MAX;
  bool is_in_string = false;
  for (std::size_t block = 0; block < text.size(); block += simd::kWidth) {
    const simd::Bytes bytes = simd::load(text.data() + block);
    const simd::Bytes folded = bytes | 0x20;
    for (unsigned found = simd::mask_of((bytes == '"') | (bytes == '\\') | (folded == '{') | (folded == '}'));
         found != 0; found &= found - 1) {
      const std::size_t at = block + static_cast<std::size_t>(std::countr_zero(found));
      if (at >= text.size() || at == escaped) continue;
      if (text[at] == '\\') {
        escaped = at + 1;
      } else if (text[at] == '"') {
        is_in_string = !is_in_string;
      } else if (!is_in_string) {
        (text[at] | 0x20) == '{' ? ++depth : --depth;
        if (depth == 0) return at + 1;
      }
    }
  }
  return 0;
}

class JsonReader final : public TextReader {
 public:
  JsonReader(std::unique_ptr<io::ByteSource> source, const ReadSettings& settings)
      : TextReader(std::move(source), settings),
        parser_(settings.max_values()),
        has_lines_(settings.type == FileType::jsonl) {}

 private:
  std::size_t parse(PaddedView text, bool is_all, Rows& rows) override {
    std::size_t at = skip_between(text, 0);
    while (at < text.size()) {
      const PaddedView rest = text.slice(at, text.size() - at);
      const std::size_t size = record_size(rest, is_all);
      if (size == 0) break;
      add_row(rest.slice(0, size), rows);
      if (!has_lines_) pass_lines(count_lines(rest.substr(0, size)));
      at = skip_between(text, at + size);
    }
    if (is_all && is_in_array_)
      fail(ErrorKind::truncated, "line {}: the file ends before its array does", line());
    return at;
  }

  // RIOT leaves out the commas between its batches, and appends a second array.
  std::size_t skip_between(PaddedView text, std::size_t at) {
    for (; at < text.size(); ++at) {
      const char letter = text[at];
      if (letter == '\n') pass_lines(1);
      if (letter == '[' && !has_records_) has_lines_ = false;
      if (!has_lines_ && letter == (is_in_array_ ? ']' : '[')) {
        is_in_array_ = !is_in_array_;
      } else if (!std::string_view(" \t\r\n,\x1a").contains(letter)) {
        break;
      }
    }
    return at;
  }

  [[nodiscard]] std::size_t record_size(PaddedView text, bool is_all) const {
    if (has_lines_) {
      const std::size_t end = std::min(text.size(), text.find('\n'));
      const std::size_t size = std::min(end, text.substr(0, end).find("\r{"));
      return size < text.size() || is_all ? size : 0;
    }
    if (text.front() != '{') {
      fail(ErrorKind::corrupt, "line {}: a JSON object should begin at \"{}\"", line(),
           printable_key(text.substr(0, std::min<std::size_t>(20, text.find_first_of("\r\n")))));
    }
    const std::size_t size = end_of_value(text);
    if (size == 0 && is_all)
      fail(ErrorKind::truncated,
           "line {}: the file ends inside the record that begins here, or that lacks a quote or a bracket",
           line());
    return size;
  }

  void add_row(PaddedView record, Rows& rows) {
    has_records_ = true;
    Row& row = rows.add(line());
    try {
      if (parser_.add_contents(record, row, rows.arena) != Node::Kind::object)
        row.problem = "it is not a JSON object";
    } catch (const Error& error) {
      row.nodes.clear();
      row.problem = trim(record) == "{"
                        ? "its object does not end on this line; if the file is indented, give --type json"
                        : error.cause();
    }
  }

  JsonParser parser_;
  bool has_lines_;
  bool has_records_ = false;
  bool is_in_array_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_json_reader(std::unique_ptr<io::ByteSource> source,
                                         const ReadSettings& settings) {
  return std::make_unique<JsonReader>(std::move(source), settings);
}

}  // namespace rdbkit::rows
