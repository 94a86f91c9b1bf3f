// `"key",cell,cell…` for each key. A stream or a module's value is one cell: its payload, redis-escaped.

#include "formats.h"
#include "formatter.h"
#include "rdbkit/convert/payload.h"
#include "rdbkit/format/cells.h"
#include "rdbkit/format/quoter.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::format {
namespace {

using rdb::Element;

struct CellWriter : rdb::Visitor {
  CellWriter(const Quoter& escaping, Buffer& buffer, char between, bool ttls)
      : quoter(escaping), out(buffer), delimiter(between), with_ttls(ttls) {}

  [[gnu::always_inline]] void member(const Element& member) {
    out.push(delimiter);
    quoter.write(out, member);
  }
  void scored(const Element& name, double score) {
    member(name);
    out.push(delimiter);
    write_score(out, score);
  }
  [[gnu::always_inline]] void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    member(name);
    member(value);
    if (!with_ttls) return;
    out.push(delimiter);
    write_decimal(out, expire_at_ms);
  }
  void slot(std::uint64_t index, const Element& value) {
    out.push(delimiter);
    write_decimal(out, index);
    member(value);
  }

  const Quoter& quoter;
  Buffer& out;
  char delimiter;
  bool with_ttls;
};

class KeyvalFormatter final : public Formatter {
 public:
  using Formatter::Formatter;

 private:
  flow::Fate write_key(const rdb::Record& key, const rdb::Piece& piece) override {
    if (rdb::has_tail(key.encoding)) return write_payload(key);
    if (piece.opens()) quoter_.write(out(), key.key);
    CellWriter cells(quoter_, out(), settings().delimiter, key.type == rdb::Type::ttlhash);
    walk(key, scratch(), cells, piece);
    if (piece.closes()) out().push('\n');
    return flow::Fate::written;
  }

  flow::Fate write_payload(const rdb::Record& key) {
    const std::optional<convert::Plan> plan = convert::plan_key(key, target(), scratch(), losses());
    if (!plan) return flow::Fate::skipped;
    quoter_.write(out(), key.key);
    out().push(settings().delimiter);
    payload_quoter_.write(out(), payloads_.of_key(key, *plan, target()));
    out().push('\n');
    return flow::Fate::written;
  }

  Quoter quoter_ = Quoter::for_csv(settings());
  Quoter payload_quoter_ = Quoter::for_csv(Escape::redis, settings().delimiter, settings().quote);
  convert::PayloadMaker payloads_{scratch()};
};

class KeyvalOutput final : public SimpleOutput<KeyvalFormatter> {
 public:
  using SimpleOutput::SimpleOutput;

  [[nodiscard]] bool wants_pieces(const rdb::Record& key, const rdb::DumpInfo& /*source*/) const override {
    return decodes(key);
  }
  [[nodiscard]] bool decodes(const rdb::Record& key) const override { return !rdb::has_tail(key.encoding); }
};

}  // namespace

std::unique_ptr<flow::Output> open_keyval(const Context& context) {
  return std::make_unique<KeyvalOutput>(context);
}

}  // namespace rdbkit::format
