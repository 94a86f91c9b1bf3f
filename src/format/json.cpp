// json is `[`, objects joined by `,\n`, and `]`. jsonl is the objects joined by `\n`.
// Workers put a separator before every object and item; the ordered step drops each first one.

#include <utility>

#include "formats.h"
#include "formatter.h"
#include "rdbkit/format/cells.h"
#include "rdbkit/format/json_value.h"

namespace rdbkit::format {
namespace {

using Part = rdb::Piece::Part;

struct Document {
  Quoter quoter;
  std::string_view opening;
  std::string_view separator;
  std::string_view closing;
  bool has_begun = false;
  bool awaits_first_item = false;
};

class JsonFormatter final : public Formatter {
 public:
  JsonFormatter(const Context& context, const flow::Output::WaitForTurn& wait_for_turn, Document& document)
      : Formatter(context, wait_for_turn),
        document_(document),
        values_(document.quoter, out(), scratch()),
        key_label_(fmt::format("{}{{\"key\":", document.separator)) {}

  void join(const flow::Batch& batch, flow::Tally& tally) override {
    Formatter::join(batch, tally);
    if (batch.piece.part == Part::head) document_.awaits_first_item = true;
  }

 private:
  flow::Fate write_key(const rdb::Record& key, const rdb::Piece& piece) override {
    part_ = piece.part;
    if (piece.opens()) {
      out().commit(put_padded(out().reserve(key_label_.size()), key_label_.view()));
      document_.quoter.write(out(), key.key);
      out().append(",\"value\":");
    }
    values_.write(key, piece, target());
    if (piece.closes()) {
      if (settings().with_meta) write_meta(key);
      out().push('}');
    }
    return flow::Fate::written;
  }

  // Otherwise GCC calls put_decimal and Buffer::append for each key with an expiry.
  [[gnu::flatten]] void write_meta(const rdb::Record& key) {
    if (meta_.empty() || key.db != meta_db_ || key.type != meta_type_) [[unlikely]] {
      meta_db_ = key.db;
      meta_type_ = key.type;
      meta_.clear();
      meta_.append(",\"db\":");
      write_decimal(meta_, key.db);
      meta_.append(",\"type\":\"");
      meta_.append(name_of(key.type));
      meta_.push('"');
    }
    out().commit(put_padded(out().reserve(meta_.size()), meta_.view()));
    if (!key.expires()) return;
    out().append(",\"expiry\":");
    write_decimal(out(), key.expire_at_ms);
  }

  void deliver(std::string_view bytes) override {
    if (!std::exchange(document_.has_begun, true)) {
      Formatter::deliver(document_.opening);
      bytes.remove_prefix(document_.separator.size());
    }
    if (part_ == Part::items && std::exchange(document_.awaits_first_item, false)) bytes.remove_prefix(1);
    Formatter::deliver(bytes);
  }

  Document& document_;
  JsonValueWriter values_;
  Buffer key_label_;
  Part part_ = Part::whole;
  // Neighbours mostly share their database and type.
  Buffer meta_;
  std::uint64_t meta_db_ = 0;
  rdb::Type meta_type_ = rdb::Type::string;
};

class JsonOutput final : public flow::Output {
 public:
  JsonOutput(const Context& context, std::string_view opening, std::string_view separator,
             std::string_view closing)
      : context_(context),
        document_{Quoter::for_json(context.settings.escape.value_or(Escape::json)), opening, separator,
                  closing} {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<JsonFormatter>(context_, wait_for_turn, document_);
  }
  [[nodiscard]] bool wants_pieces(const rdb::Record& /*key*/,
                                  const rdb::DumpInfo& /*source*/) const override {
    return true;
  }
  [[nodiscard]] bool decodes(const rdb::Record& key) const override { return !rdb::has_tail(key.encoding); }
  void finish(flow::Tally& /*total*/) override {
    if (!document_.has_begun) context_.sink.write(document_.opening);
    context_.sink.write(document_.closing);
  }

 private:
  Context context_;
  Document document_;
};

}  // namespace

std::unique_ptr<flow::Output> open_json(const Context& context) {
  return std::make_unique<JsonOutput>(context, "[", ",\n", "]");
}

std::unique_ptr<flow::Output> open_jsonl(const Context& context) {
  return std::make_unique<JsonOutput>(context, "", "\n", "");
}

}  // namespace rdbkit::format
