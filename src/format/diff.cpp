// `key,[MS,expiry,]payload` on each line, redis-escaped and unquoted. A library is `function,payload`.

#include "formats.h"
#include "formatter.h"
#include "rdbkit/convert/payload.h"
#include "rdbkit/format/cells.h"
#include "rdbkit/format/quoter.h"

namespace rdbkit::format {
namespace {

using rdb::Record;

class DiffFormatter final : public Formatter {
 public:
  using Formatter::Formatter;

 private:
  flow::Fate write_key(const Record& key, const rdb::Piece& /*piece*/) override {
    // As in redis-rdb-cli, `dump_rdb_version` changes only the version and streams here.
    const bool as_stored = settings().target.names_only_a_version() && key.type != rdb::Type::stream;
    const std::optional<convert::Plan> plan =
        as_stored ? convert::Plan(key) : convert::plan_key(key, target(), scratch(), losses());
    if (!plan) return flow::Fate::skipped;

    write_cell(rdb::Element(key.key), settings().delimiter);
    if (key.expires()) {
      const bool in_seconds = key.expiry == Record::Expiry::seconds;
      out().append(in_seconds ? "SECOND" : "MS");
      out().push(settings().delimiter);
      write_decimal(out(), in_seconds ? key.expire_at_ms / 1000 : key.expire_at_ms);
      out().push(settings().delimiter);
    }
    write_cell(payloads_.of_key(key, *plan, target()), '\n');
    return flow::Fate::written;
  }

  void write_other(const Record& record) override {
    if (record.kind != Record::Kind::library) return;
    out().append("function");
    out().push(settings().delimiter);
    write_cell(payloads_.of_library(record, target().dialect.version), '\n');
  }

  void write_cell(const rdb::Element& text, char end) {
    quoter_.write_bare(out(), text);
    out().push(end);
  }

  Quoter quoter_ = Quoter::for_csv(Escape::redis, settings().delimiter, settings().quote);
  convert::PayloadMaker payloads_{scratch()};
};

}  // namespace

std::unique_ptr<flow::Output> open_diff(const Context& context) {
  return std::make_unique<SimpleOutput<DiffFormatter>>(context);
}

}  // namespace rdbkit::format
