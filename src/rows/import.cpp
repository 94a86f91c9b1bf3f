#include "rdbkit/rows/import.h"

#include <fmt/format.h>

#include <set>
#include <utility>

#include "command_writer.h"
#include "rdbkit/base/ordered_pool.h"

namespace rdbkit::rows {
namespace {

using flow::Fate;
using target::CommandList;
using Group = CommandList::Group;

// Makes one transaction of each run of groups that can share one.
void join_into_transactions(CommandList& list, bool is_cluster) {
  std::vector<Group> joined;
  for (Group group : list.groups) {
    group.is_atomic = true;
    group.records = group.ends_records ? group.records : 0;
    group.ends_records = true;
    if (joined.empty() || group.waits || joined.back().db != group.db ||
        (is_cluster && joined.back().slot != group.slot)) {
      joined.push_back(group);
      continue;
    }
    Group& last = joined.back();
    last.end = group.end;
    last.commands += group.commands;
    last.records += group.records;
    last.is_repeatable = last.is_repeatable && group.is_repeatable;
    last.must_succeed = last.must_succeed || group.must_succeed;
  }
  list.groups = std::move(joined);
}

class Import final : public OrderedPool::Steps {
 public:
  Import(Reader& reader, const std::string& name, const ImportJob& job, flow::Tally& tally)
      : reader_(reader),
        name_(name),
        job_(job),
        tally_(tally),
        pool_(job.mapping.is_serial() ? 1 : job.threads),
        slots_(pool_.slot_count()),
        unseen_(job.mapping.wanted_fields()),
        index_(tally.keys_read),
        earlier_bytes_(tally.input_bytes) {
    job.sink.set_handler([this](const Group& group, std::string_view refusal) { settle(group, refusal); });
  }

  void run() {
    try {
      pool_.run(*this);
      if (count_ < job_.max_records) job_.mapping.review(nullptr);
    } catch (const Error& error) {
      // What is under way is counted, unless the sink itself has failed.
      if (!is_sending_ && error.kind() != ErrorKind::interrupted) job_.sink.drain();
      if (failure_ || is_sending_ || error.kind() == ErrorKind::interrupted) throw failure_.value_or(error);
      throw Error(error.kind(), error.cause(), {.source = name_});
    }
    if (!has_started_) job_.on_start();
    job_.sink.drain();
    if (failure_) throw Error(*failure_);
    conclude();
  }

 private:
  // Commands up to a bad record, or to the end of a batch.
  struct Part {
    CommandList list;
    flow::Tally tally;
    const Row* bad_row;
  };
  struct Slot {
    Rows rows;
    std::shared_ptr<Mapper> mapper;
    CommandWriter writer;
    std::vector<Part> parts;
    Remarks remarks;
    std::uint64_t input_bytes = 0;
  };

  bool produce(std::size_t index) override {
    Slot& slot = slots_[index];
    Rows& rows = slot.rows;
    rows.clear();
    job_.stop.check();
    if (count_ == job_.max_records || !reader_.next(rows)) return false;
    while (rows.size() > job_.max_records - count_) rows.drop_last();
    rows.first_index = index_ + count_;
    count_ += rows.size();
    slot.input_bytes = earlier_bytes_ + reader_.bytes_consumed();
    if (!serial_mapper_ && !slot.mapper) slot.mapper = job_.mapping.make_mapper(reader_.columns());
    if (job_.mapping.is_serial())
      slot.mapper = serial_mapper_ = serial_mapper_ ? serial_mapper_ : slot.mapper;
    if (reader_.columns() != nullptr) unseen_.clear();
    for (const Row& row : unseen_.empty() ? std::span<Row>() : rows) look_for_unseen(row);
    return true;
  }

  void look_for_unseen(const Row& row) {
    if (first_fields_.empty() && row.problem.empty()) first_fields_ = row.describe_fields();
    std::erase_if(unseen_, [&](const std::string& name) {
      const Node* const outer = row.fields().find(name.substr(0, name.find_first_of(".[")));
      return row.fields().find_path(name) != nullptr || (outer != nullptr && outer->kind == Node::Kind::text);
    });
  }

  void work(std::size_t index) override {
    Slot& slot = slots_[index];
    slot.mapper->prepare(slot.rows);
    flow::Tally tally;
    const auto close_part = [&](const Row* bad_row) {
      slot.parts.push_back({slot.writer.take(), std::exchange(tally, {}), bad_row});
      if (job_.pacing.uses_transactions) join_into_transactions(slot.parts.back().list, job_.is_cluster);
    };
    for (Row& row : slot.rows) {
      ++tally.keys_read;
      if (row.is_dropped) {
        ++tally.keys[Fate::filtered];
      } else if (row.problem.empty()) {
        write(row, slot, tally);
      }
      if (!row.problem.empty()) {
        close_part(&row);
      } else if (tally.keys_read == job_.pacing.batch_records) {
        close_part(nullptr);
      }
    }
    close_part(nullptr);
  }

  static void write(Row& row, Slot& slot, flow::Tally& tally) {
    slot.writer.begin_record(row.line);
    try {
      const Fate fate = slot.mapper->write(row, slot.rows.arena, slot.writer, slot.remarks);
      if (!slot.writer.end_record()) ++tally.keys[fate];
    } catch (const Error& error) {
      slot.writer.cancel_record();
      row.problem = error.cause();
    }
  }

  void join(std::size_t index) override {
    Slot& slot = slots_[index];
    for (const Row& row : slot.rows) job_.mapping.review(&row);
    for (Part& part : std::exchange(slot.parts, {})) {
      is_sending_ = true;
      // An input that is bad from its first record on changes nothing.
      if (!part.list.groups.empty() && !std::exchange(has_started_, true)) job_.on_start();
      job_.sink.send(std::move(part.list));
      if (slot.rows.is_idle || part.bad_row != nullptr) job_.sink.drain();
      is_sending_ = false;
      tally_.add(part.tally);
      if (part.bad_row != nullptr) reject(part.bad_row->line, 1, part.bad_row->problem, ErrorKind::corrupt);
      if (failure_) throw Error(*failure_);
    }
    tally_.losses += slot.remarks.losses;
    for (const auto& [text, noted] : std::exchange(slot.remarks, {}).records)
      remarks_.records.try_emplace(text, 0, noted.second).first->second.first += noted.first;
    tally_.input_bytes = slot.input_bytes;
    job_.on_progress();
  }

  void abort() noexcept override { job_.stop.request(); }

  void settle(const Group& group, std::string_view refusal) {
    if (!refusal.empty() && refused_lines_.insert(group.line).second) [[unlikely]] {
      reject(group.line, std::max(group.records, 1U), refusal, ErrorKind::refused);
      if (group.must_succeed) throw failure_.value_or(Error(ErrorKind::refused, refusal, {.source = name_}));
    }
    if (group.ends_records && (refused_lines_.empty() || refused_lines_.erase(group.line) == 0))
      tally_.keys[Fate::written] += group.records;
  }

  void reject(std::uint64_t line, std::uint64_t count, std::string_view cause, ErrorKind kind) {
    const std::string text =
        fmt::format("{} {}{}: {}", reader_.unit(), line,
                    count > 1 ? fmt::format(" and the {} records after it", count - 1) : "", cause);
    bad_count_ += count;
    if (bad_count_ <= job_.skip_limit) {
      tally_.keys[Fate::skipped] += count;
      return job_.warn(fmt::format("{}: {}; skipped", name_, text));
    }
    tally_.keys[Fate::failed] += count;
    if (!failure_)
      failure_ = Error(
          kind,
          text + (job_.skip_limit > 0 ? fmt::format("; that passes --skip-limit {}", job_.skip_limit) : ""),
          {.source = name_});
  }

  void conclude() const {
    if (count_ == 0 && job_.max_records > 0) job_.warn(name_ + " has no records");
    for (const auto& [text, noted] : remarks_.records)
      job_.warn(fmt::format("{}: {} records, the first at {} {}, {}", name_, noted.first, reader_.unit(),
                            noted.second, text));
    if (!unseen_.empty() && count_ > 0)
      job_.warn(fmt::format("{}: no record has the field {}; the first has {}", name_,
                            fmt::join(unseen_, " or "), first_fields_));
  }

  Reader& reader_;
  const std::string& name_;
  const ImportJob& job_;
  flow::Tally& tally_;
  OrderedPool pool_;
  std::vector<Slot> slots_;

  /// The serial step's.
  std::shared_ptr<Mapper> serial_mapper_;
  std::vector<std::string> unseen_;
  std::string first_fields_;
  std::uint64_t index_;
  std::uint64_t earlier_bytes_;
  std::uint64_t count_ = 0;

  /// The ordered step's.
  bool has_started_ = false;
  bool is_sending_ = false;
  std::uint64_t bad_count_ = 0;
  std::set<std::uint64_t> refused_lines_;
  std::optional<Error> failure_;
  Remarks remarks_;
};

}  // namespace

void import_records(Reader& reader, const std::string& name, const ImportJob& job, flow::Tally& tally) {
  Import(reader, name, job, tally).run();
}

}  // namespace rdbkit::rows
