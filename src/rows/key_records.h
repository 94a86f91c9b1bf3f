#pragma once

#include <deque>

#include "rdbkit/convert/payload.h"
#include "rdbkit/rdb/stream.h"
#include "rdbkit/rows/export.h"

namespace rdbkit::rows {

/// Turns a key into one record, or a big one into several. Each serves one thread.
class KeyRecords {
 public:
  /// Whether a format can carry this text as it is.
  using Carries = bool (*)(PaddedView text);
  /// A record lives until it returns.
  using Handler = std::function<void(const Row&)>;

  KeyRecords(const ExportSettings& settings, Carries carries, rdb::Scratch& scratch, Handler handler)
      : settings_(settings),
        carries_(carries),
        scratch_(scratch),
        payloads_(scratch),
        handler_(std::move(handler)) {}

  /// Returns false if the key is above the limit, and was written without its value.
  bool write(const rdb::Record& key, const rdb::DumpInfo& source);

  /// The rest serves the visitors of a value.

  /// The member of the record that a new item goes into. A record that is full is handed on first, unless the
  /// item `stays_with_last`.
  [[nodiscard]] Row& section(PaddedView name, Node::Kind kind, bool stays_with_last = false);
  /// A member with one value.
  void add_single(PaddedView name, PaddedView text, Node::Kind kind) { singles_.add(name, text, kind); }
  /// These copy their text, which lasts as long as the record.
  [[nodiscard]] PaddedView keep(const rdb::Element& element);
  [[nodiscard]] PaddedView keep(std::string_view text);
  [[nodiscard]] PaddedView keep(rdb::StreamId id);
  template <std::integral Integer>
  [[nodiscard]] PaddedView keep(Integer number) {
    std::array<char, kMaxDecimalSize + 8> text;
    return keep({text.data(), put_decimal(text.data(), number)});
  }
  /// A string's value, in as many records as it takes.
  void add_string(const rdb::Element& value);
  [[nodiscard]] PaddedView key() const { return key_->key; }

 private:
  struct Section {
    PaddedView name;
    Node::Kind kind;
    Row items;
  };

  void write_value(const rdb::DumpInfo& source);
  [[nodiscard]] bool write_json_document();
  void hand_on(bool is_last);
  void encode_if_needed();

  const ExportSettings& settings_;
  Carries carries_;
  rdb::Scratch& scratch_;
  convert::PayloadMaker payloads_;
  Handler handler_;

  const rdb::Record* key_ = nullptr;
  std::string type_;
  bool is_continued_ = false;
  std::deque<Section> sections_;
  Row singles_;
  Row record_;
  Arena arena_;
  std::size_t bytes_ = 0;
};

/// Hands a stream's groups, entries and counters to `records`.
void write_stream(const rdb::Record& key, rdb::Scratch& scratch, KeyRecords& records);

}  // namespace rdbkit::rows
