#include "rdbkit/rows/export.h"

#include <fmt/core.h>

#include <atomic>
#include <unordered_map>
#include <utility>

#include "flat_records.h"
#include "json.h"
#include "key_records.h"
#include "rdbkit/base/utf8.h"
#include "rdbkit/format/quoter.h"
#include "rdbkit/format/spreadsheet.h"
#include "xml.h"

namespace rdbkit::rows {
namespace {

using flow::Fate;

// The JSON writer would spell the prefix's own text in base64.
bool is_json_text(PaddedView text) {
  return utf8::valid_prefix(text) == text.size() && !text.starts_with(format::Quoter::kBase64Prefix);
}

format::Settings cell_settings(const ExportSettings& settings) {
  format::Settings cells;
  if (settings.is_raw) cells.escape = format::Escape::raw;
  cells.delimiter = settings.delimiter;
  cells.quote = settings.quote;
  return cells;
}

struct Shared {
  const ExportSettings& settings;
  io::ByteSink& sink;
  Buffer element{settings.element};
  std::unordered_map<std::string_view, std::size_t> columns{};
  /// What precedes the first record. In JSON it takes the place of that one's comma.
  std::string opening{};
  bool has_records = false;
  std::atomic<std::uint64_t> other_types = 0;
  std::atomic<std::uint64_t> without_value = 0;
  std::atomic<std::uint64_t> libraries = 0;
};

class ExportWorker final : public flow::Output::Worker {
 public:
  ExportWorker(Shared& shared, const flow::Output::WaitForTurn& wait_for_turn)
      : shared_(shared),
        settings_(shared.settings),
        out_(limits::kOutletBytes,
             [this, wait_for_turn](PaddedView bytes) {
               wait_for_turn();
               deliver(bytes);
             }),
        keys_(settings_, settings_.type == FileType::xml ? is_xml_text : is_json_text, scratch_,
              [this](const Row& record) { write(record); }),
        flat_(settings_, scratch_),
        cells_(cell_settings(settings_)) {
    scratch_.before_large_node = wait_for_turn;
  }

  void convert(const flow::Batch& batch, flow::Tally& tally) override {
    batch.for_each([&](const rdb::Record& key) {
      if (key.kind == rdb::Record::Kind::library) ++shared_.libraries;
      if (key.kind == rdb::Record::Kind::key)
        ++tally.keys[write_key(key, *batch.source) ? Fate::written : Fate::skipped];
    });
  }
  void join(const flow::Batch& /*batch*/, flow::Tally& /*tally*/) override { out_.flush(); }

 private:
  bool write_key(const rdb::Record& key, const rdb::DumpInfo& source) {
    if (!settings_.is_flat) {
      const bool has_value = keys_.write(key, source);
      if (!has_value) ++shared_.without_value;
      return has_value;
    }
    const Row* const record = flat_.of(key);
    if (record == nullptr) {
      ++shared_.other_types;
      return false;
    }
    write(*record);
    return true;
  }

  void write(const Row& record) {
    if (settings_.type == FileType::json) {
      out_.push(',');
      out_.append(settings_.line_end);
      return write_json(record.fields(), out_, true);
    }
    if (settings_.type == FileType::jsonl) write_json(record.fields(), out_, true);
    if (settings_.type == FileType::xml) write_xml(shared_.element.view(), record.fields(), out_);
    if (settings_.is_table()) write_cells(record);
    out_.append(settings_.line_end);
  }

  void write_cells(const Row& record) {
    cells_of_row_.assign(settings_.fields.size(), nullptr);
    for (const Node& field : record.fields()) {
      if (const auto column = shared_.columns.find(field.name); column != shared_.columns.end())
        cells_of_row_[column->second] = &field;
    }
    for (bool is_first = true; const Node* cell : cells_of_row_) {
      if (!std::exchange(is_first, false)) out_.push(settings_.delimiter);
      if (cell != nullptr) cells_.write(out_, cell->text);
    }
  }

  void deliver(std::string_view bytes) {
    if (bytes.empty()) return;
    if (!std::exchange(shared_.has_records, true)) {
      shared_.sink.write(shared_.opening);
      if (settings_.type == FileType::json) bytes.remove_prefix(1);
    }
    shared_.sink.write(bytes);
  }

  Shared& shared_;
  const ExportSettings& settings_;
  rdb::Scratch scratch_;
  Outlet out_;
  KeyRecords keys_;
  FlatRecords flat_;
  format::SpreadsheetCells cells_;
  std::vector<const Node*> cells_of_row_;
};

std::string header_of(const ExportSettings& settings) {
  if (!settings.has_header || settings.fields.empty()) return "";
  format::SpreadsheetCells cells(cell_settings(settings));
  Buffer header;
  for (const std::string& name : settings.fields) {
    if (!header.empty()) header.push(settings.delimiter);
    cells.write(header, Buffer(name).view());
  }
  return std::string(header.view()) + settings.line_end;
}

class Export final : public flow::Output {
 public:
  Export(const ExportSettings& settings, io::ByteSink& sink) : shared_{settings, sink} {
    for (const std::string& name : settings.fields) shared_.columns.emplace(name, shared_.columns.size());
    if (settings.type == FileType::json) shared_.opening = "[";
    if (settings.is_table()) shared_.opening = header_of(settings);
    if (settings.type != FileType::xml) return;
    if (!is_xml_name(settings.root) || !is_xml_name(settings.element))
      fail(ErrorKind::usage, "--root and --element must be valid XML tags");
    shared_.opening = fmt::format(R"(<?xml version="1.0" encoding="{0}"?>{1}<{2}>{1})", settings.encoding,
                                  settings.line_end, settings.root);
  }

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<ExportWorker>(shared_, wait_for_turn);
  }

  void finish(flow::Tally& /*total*/) override {
    const ExportSettings& settings = shared_.settings;
    if (!shared_.has_records) shared_.sink.write(shared_.opening);
    if (settings.type == FileType::json) shared_.sink.write(fmt::format("{0}]{0}", settings.line_end));
    if (settings.type == FileType::xml)
      shared_.sink.write(fmt::format("</{}>{}", settings.root, settings.line_end));
    if (shared_.other_types > 0)
      settings.warn(fmt::format("left out {} keys that are not hashes, as a flat export holds only those",
                                shared_.other_types.load()));
    if (shared_.libraries > 0 && !settings.is_flat)
      settings.warn(fmt::format("left out {} function libraries, as an export holds only keys",
                                shared_.libraries.load()));
    if (shared_.without_value > 0)
      settings.warn(
          fmt::format("wrote {} keys above --mem-limit without their values", shared_.without_value.load()));
  }

 private:
  Shared shared_;
};

}  // namespace

std::unique_ptr<flow::Output> open_export(const ExportSettings& settings, io::ByteSink& sink) {
  return std::make_unique<Export>(settings, sink);
}

}  // namespace rdbkit::rows
