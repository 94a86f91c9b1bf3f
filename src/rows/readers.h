#pragma once

#include "rdbkit/rows/reader.h"

namespace rdbkit::rows {

/// The base of the readers that cut records out of UTF-8 text.
class TextReader : public Reader {
 public:
  TextReader(std::unique_ptr<io::ByteSource> source, ReadSettings settings)
      : source_(std::move(source)), settings_(std::move(settings)) {}

  [[nodiscard]] bool next(Rows& rows) final;
  [[nodiscard]] std::uint64_t bytes_consumed() const final { return source_->bytes_consumed(); }

 protected:
  /// Adds the whole records at the front of `text`, and returns their size. With `is_all`, no more will come.
  virtual std::size_t parse(PaddedView text, bool is_all, Rows& rows) = 0;

  [[nodiscard]] const ReadSettings& settings() const { return settings_; }
  /// That on which the unparsed text begins.
  [[nodiscard]] std::uint64_t line() const { return line_; }
  void pass_lines(std::uint64_t count) { line_ += count; }

 private:
  void fill(Rows& rows, std::size_t wanted);
  [[nodiscard]] PaddedView checked(PaddedView text) const;

  std::unique_ptr<io::ByteSource> source_;
  ReadSettings settings_;
  Buffer unparsed_;
  std::uint64_t line_ = 1;
  bool has_begun_ = false;
  bool has_ended_ = false;
};

/// How many lines end in `text`, whichever way.
[[nodiscard]] std::uint64_t count_lines(std::string_view text);

using ReaderOpener = std::unique_ptr<Reader>(std::unique_ptr<io::ByteSource> source,
                                             const ReadSettings& settings);
ReaderOpener open_table_reader, open_json_reader, open_xml_reader;

}  // namespace rdbkit::rows
