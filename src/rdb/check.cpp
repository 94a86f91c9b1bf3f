#include "rdbkit/rdb/check.h"

#include "rdbkit/rdb/vector_set.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::rdb {
namespace {

void ignore(PaddedView /*chunk*/) {}

void check_string(io::Cursor& in) { stream_string(in, read_string_header(in), ignore); }

// Each pending entry belongs to one consumer or to the NACK zone. Two sums compare the lists in fixed memory.
class OwnershipCheck final : public StreamStateVisitor {
 public:
  void pending(const PendingEntry& entry) override { unowned_ += mix(entry.id); }
  void consumer_pending(StreamId id) override { unowned_ -= mix(id); }
  void nacked(StreamId id) override { unowned_ -= mix(id); }
  void group_end() override {
    if (unowned_ != 0)
      fail(ErrorKind::corrupt, "a group's pending entries differ from those of its consumers");
  }

 private:
  static std::uint64_t mix(StreamId id) {
    const std::uint64_t product = ((id.ms + 1) * 0x9e3779b97f4a7c15 + id.sequence) * 0xd6e8feb86659fd93;
    return product ^ product >> 32;
  }

  std::uint64_t unowned_ = 0;
};

struct Checker : Visitor {
  explicit Checker(Type checked) : type(checked) {}

  static void look_at(const Element& element) {
    if (element.is_deferred()) element.for_each_chunk(ignore);
  }
  static void member(const Element& member) { look_at(member); }
  static void scored(const Element& member, double /*score*/) { look_at(member); }
  static void slot(std::uint64_t /*index*/, const Element& value) { look_at(value); }
  static void field(const Element& name, const Element& value, std::int64_t /*expire_at_ms*/) {
    look_at(name);
    look_at(value);
  }

  void tail(io::Cursor& in, Encoding encoding) const {
    if (type == Type::stream) {
      OwnershipCheck ownership;
      read_stream_state(in, encoding, ownership);
    } else if (type == Type::vectorset) {
      for (VectorSetReader reader(in); reader.next() != nullptr;) {
      }
    } else {
      read_module_items(in, check_string);
    }
  }

  Type type;
};

}  // namespace

void check(const Record& record, Scratch& scratch, const Piece& piece) {
  if (record.kind == Record::Kind::key) {
    Checker checker(record.type);
    walk(record, scratch, checker, piece);
  } else if (record.kind == Record::Kind::aux) {
    io::RangeCursor in(record.value(), scratch.window);
    check_string(in);
  } else if (record.kind == Record::Kind::module_aux) {
    io::RangeCursor in(record.value(), scratch.window);
    read_module_items(in, check_string);
  }
}

}  // namespace rdbkit::rdb
