#include "rdbkit/convert/rebuild.h"

#include "rdbkit/base/slot.h"
#include "rdbkit/convert/command.h"
#include "rdbkit/rdb/vector_set.h"
#include "rdbkit/rdb/walker.h"
#include "stream_commands.h"

namespace rdbkit::convert {

using rdb::Element;
using rdb::Type;

namespace {

// A command's size is not known until its arguments are, so they wait in memory: this much at most.
constexpr std::size_t kMaxWaitingBytes = limits::kMiB;

constexpr std::string_view kStagingPrefix = "rdbkit:staging:";

std::string_view verb_for(Type type) {
  switch (type) {
    case Type::list:
      return "rpush";
    case Type::set:
      return "sadd";
    case Type::sortedset:
      return "zadd";
    case Type::array:
      return "armset";
    default:
      return "hmset";
  }
}

bool is_deferred(const Element& element) { return element.is_deferred(); }

template <typename Number>
bool is_deferred(Number /*number*/) {
  return false;
}

struct StringCommand : rdb::Visitor {
  StringCommand(Outlet& outlet, PaddedView name) : out(outlet), key(name) {}
  void member(const Element& value) { write_command(out, "set", key, value); }

  Outlet& out;
  PaddedView key;
};

void write_vector_set(const Rebuilder::Task& task, rdb::Scratch& scratch, Outlet& out) {
  constexpr std::array<std::string_view, 3> kQuantizations = {"NOQUANT", "Q8", "BIN"};
  io::RangeCursor in(rdb::find_tail(task.record, scratch), scratch.window);
  rdb::VectorSetReader reader(in);
  const rdb::VectorSetReader::Header& header = reader.header();
  while (const auto* member = reader.next()) {
    const std::string_view vector(reinterpret_cast<const char*>(member->vector.data()),
                                  member->vector.size_bytes());
    begin_command(out, member->attributes.empty() ? 0 : 2, "vadd", task.key, "FP32", vector, member->name,
                  kQuantizations.at(static_cast<std::size_t>(header.quantization)), "M", header.max_links);
    if (member->attributes.empty()) continue;
    write_argument(out, "SETATTR");
    write_argument(out, member->attributes);
  }
}

}  // namespace

// Gathers elements into commands of the form `verb key element...`.
class CollectionCommands : public rdb::Visitor {
 public:
  CollectionCommands(Rebuilder& rebuilder, const Rebuilder::Task& task)
      : task_(task),
        out_(rebuilder.out_),
        arguments_(rebuilder.arguments_),
        field_expiries_(rebuilder.field_expiries_),
        batch_size_(rebuilder.batch_size_) {}

  void begin(const rdb::ValueHead& head) { array_cursor_ = head.array_cursor; }
  [[gnu::always_inline]] void member(const Element& member) { add(member); }
  [[gnu::always_inline]] void scored(const Element& member, double score) { add(score, member); }
  [[gnu::always_inline]] void field(const Element& name, const Element& value, std::int64_t expire_at_ms) {
    if (expire_at_ms == 0) [[likely]]
      return add(name, value);
    expiring_field(name, value, task_.target.field_deadline(expire_at_ms));
  }
  void slot(std::uint64_t index, const Element& value) { add(index, value); }

  bool finish() {
    if (waiting_items_ > 0) flush();
    if (task_.piece.part != rdb::Piece::Part::whole) array_cursor_ = task_.piece.head.array_cursor;
    if (array_cursor_ && task_.piece.closes()) write_command(out_, "arseek", task_.key, *array_cursor_ + 1);
    return wrote_ || task_.piece.part != rdb::Piece::Part::whole;
  }

 private:
  template <typename... Elements>
  [[gnu::always_inline]] void add(const Elements&... elements) {
    arguments_per_item_ = sizeof...(elements);
    if ((is_deferred(elements) || ...)) [[unlikely]]
      return flush(elements...);
    (write_argument(arguments_, elements), ...);
    if (++waiting_items_ == batch_size_ || arguments_.size() > kMaxWaitingBytes) flush();
  }

  // Writes the waiting items, and one more that is too large to wait.
  template <typename... Elements>
  [[gnu::noinline]] void flush(const Elements... last) {
    begin_command(out_, waiting_items_ * arguments_per_item_ + sizeof...(last), verb_for(task_.record.type),
                  task_.key);
    out_.append(arguments_.view());
    (write_argument(out_, last), ...);
    arguments_.clear();
    waiting_items_ = 0;
    wrote_ = true;
    if (field_expiries_.empty()) return;
    out_.append(field_expiries_.view());
    field_expiries_.clear();
  }

  [[gnu::noinline]] void expiring_field(const Element& name, const Element& value,
                                        std::int64_t expire_at_ms) {
    const Target::FieldFate fate = task_.target.fate_of_field(expire_at_ms);
    if (fate == Target::FieldFate::dropped) return;
    if (fate == Target::FieldFate::loses_ttl) {
      task_.target.lose(rdb::Loss::field_ttl, task_.losses);
      return add(name, value);
    }
    const auto write_expiry = [&](Buffer& to) {
      resp::begin_command(to, 6);
      write_arguments(to, "hpexpireat", task_.key, expire_at_ms, "fields", "1", name);
    };
    if (name.is_deferred() || field_expiries_.size() > kMaxWaitingBytes) {
      arguments_per_item_ = 2;
      flush(name, value);
      write_expiry(out_);
    } else {
      write_expiry(field_expiries_);
      add(name, value);
    }
  }

  const Rebuilder::Task& task_;
  Outlet& out_;
  Buffer& arguments_;
  Buffer& field_expiries_;
  std::size_t batch_size_;
  std::size_t waiting_items_ = 0;
  std::size_t arguments_per_item_ = 1;
  bool wrote_ = false;
  std::optional<std::uint64_t> array_cursor_;
};

std::string staging_name(std::string_view key) {
  return fmt::format("{}{}{}", kStagingPrefix, tag_for_slot(slot_of(key)), key);
}

std::string_view strip_staging_prefix(std::string_view name) {
  return name.starts_with(kStagingPrefix) ? name.substr(name.find('}') + 1) : name;
}

bool Rebuilder::can_rebuild(const rdb::Record& record) {
  if (record.type != Type::vectorset) return record.type != Type::module;
  rdb::Scratch scratch;
  io::RangeCursor in(rdb::find_tail(record, scratch), scratch.window);
  return rdb::VectorSetReader(in).header().input_dimension == 0;
}

bool Rebuilder::write(const Task& task) {
  if (task.record.type == Type::string) {
    StringCommand command(out_, task.key);
    walk(task.record, scratch_, command);
  } else if (task.record.type == Type::stream) {
    write_stream_commands(task, scratch_, out_);
  } else if (task.record.type == Type::vectorset) {
    write_vector_set(task, scratch_, out_);
  } else {
    CollectionCommands commands(*this, task);
    walk(task.record, scratch_, commands, task.piece);
    return commands.finish();
  }
  return true;
}

}  // namespace rdbkit::convert
