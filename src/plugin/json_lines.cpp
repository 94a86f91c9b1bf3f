#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/format/cells.h"
#include "rdbkit/format/json_value.h"
#include "sinks.h"

namespace rdbkit::plugin {
namespace {

// An argument that stays on disk.
class StoredArgument final : public rdb::DeferredString {
 public:
  explicit StoredArgument(const io::ByteRange& bytes) : bytes_(bytes) {}
  void for_each_chunk(const ChunkHandler& handler) const override { bytes_.for_each_chunk(handler); }

 private:
  io::ByteRange bytes_;
};

class JsonLines final : public Sink {
 public:
  JsonLines(bool as_payloads, std::function<void(std::string_view)> write)
      : as_payloads_(as_payloads), out_(limits::kBatchBytes, std::move(write)) {}

  void mark(Mark mark, const std::string& position) override {
    out_.append(mark == Mark::snapshot_start ? R"({"event":"snapshot_start")" : R"({"event":"snapshot_end")");
    end_line(position);
  }

  void record(const rdb::Record& record, const rdb::DumpInfo& source, const std::string& position) override {
    if (record.kind == rdb::Record::Kind::library) {
      out_.append(R"({"event":"library","code":)");
      quoter_.write(out_, record.key);
      return end_line(position);
    }
    if (target_.dialect.version != source.version) target_.dialect = rdb::Dialect::of_dump(source);
    out_.append(R"({"event":"key","db":)");
    format::write_decimal(out_, record.db);
    out_.append(R"(,"key":)");
    quoter_.write(out_, record.key);
    out_.append(R"(,"type":")");
    out_.append(name_of(record.type));
    if (as_payloads_) {
      out_.append(R"(","payload":)");
      const convert::Plan plan(record);
      quoter_.write_base64(out_, payloads_.of_key(record, plan, target_));
    } else {
      out_.append(R"(","value":)");
      values_.write(record, {}, target_);
    }
    if (record.expires()) {
      out_.append(R"(,"expiry":)");
      format::write_decimal(out_, record.expire_at_ms);
    }
    end_line(position);
  }

  void command(std::uint64_t db, const resp::Command& command, const std::string& position) override {
    out_.append(R"({"event":"command","db":)");
    format::write_decimal(out_, db);
    out_.append(R"(,"command":)");
    for (std::size_t index = 0; index < command.size(); ++index) {
      out_.push(index == 0 ? '[' : ',');
      const io::ByteRange& argument = command.arguments()[index];
      const StoredArgument stored(argument);
      quoter_.write(
          out_, argument.in_memory() ? rdb::Element(argument.view()) : rdb::Element(stored, argument.size()));
    }
    out_.push(']');
    if (command.view(0).size() >= 7 && command.word(0).starts_with("flush") && command.view(1) == "SLOTS")
      write_slots(command);
    end_line(position);
  }

  void flush() override { out_.flush(); }
  [[nodiscard]] bool confirms() const override { return false; }

 private:
  // FLUSHALL SLOTS first last ...
  void write_slots(const resp::Command& command) {
    out_.append(R"(,"slots":)");
    for (std::size_t index = 2; index + 1 < command.size(); index += 2) {
      out_.append(fmt::format("{}[{},{}]", index == 2 ? '[' : ',',
                              parse_number<unsigned>(command.view(index)).value_or(0),
                              parse_number<unsigned>(command.view(index + 1)).value_or(0)));
    }
    out_.push(']');
  }

  // A position has only letters, digits and punctuation that JSON leaves alone.
  void end_line(const std::string& position) {
    out_.append(R"(,"position":")");
    out_.append(position);
    out_.append("\"}\n");
    out_.boundary();
  }

  bool as_payloads_;
  Outlet out_;
  format::Quoter quoter_ = format::Quoter::for_json(format::Escape::json);
  rdb::Scratch scratch_;
  convert::Target target_;
  format::JsonValueWriter values_{quoter_, out_, scratch_};
  convert::PayloadMaker payloads_{scratch_};
};

}  // namespace

std::unique_ptr<Sink> open_json_lines(bool as_payloads, std::function<void(std::string_view)> write) {
  return std::make_unique<JsonLines>(as_payloads, std::move(write));
}

}  // namespace rdbkit::plugin
