#include "input_reader.h"

namespace rdbkit::source {

using rdb::Record;

InputReader::InputReader(std::vector<Input> inputs, bool base_only, Environment environment, Finish finish)
    : inputs_(std::move(inputs)),
      base_only_(base_only),
      environment_(std::move(environment)),
      finish_(std::move(finish)) {
  for (const Input& input : inputs_) {
    total_bytes_ =
        total_bytes_ && input.file ? std::optional(*total_bytes_ + input.file->size) : std::nullopt;
  }
}

bool InputReader::next(flow::Batch& batch) {
  if (current_ == inputs_.size()) {
    std::ranges::copy(finish_(), std::back_inserter(warnings_));
    return false;
  }
  const Input& input = inputs_[current_];
  if (!reader_) open(input);
  reader_->read(batch);
  previous_ = batch.source;
  batch.end = {reader_->offset(), reader_->db()};
  batch.input_bytes = finished_bytes_ + bytes_->bytes_consumed();
  if (input.slots) check_shard(*input.slots, batch);
  if (const std::optional<rdb::Ending> ending = reader_->ending()) close(input, *ending);
  return true;
}

void InputReader::open(const Input& input) {
  rdb::DumpInfo info;
  info.name = input.name;
  info.index = current_;
  info.commands_follow = input.has_increments;
  info.comes_from_server = !input.path;
  info.server_clock = input.server_clock;
  // Commands have no header, but were logged by the server that wrote their base.
  if (input.is_increment && previous_) {
    info.family = previous_->family;
    info.version = previous_->version;
  }
  bytes_ = input.open(environment_.stop);
  reader_ = std::make_unique<rdb::DumpReader>(*bytes_, std::move(info), environment_.spool);
  if (!input.path) return;
  using Commands = rdb::DumpReader::Commands;
  const Commands of_base = input.is_base ? Commands::unless_dump : Commands::none;
  reader_->read_commands([this](auto&... parts) { commands_.parse(parts...); },
                         base_only_ ? of_base : Commands::all);
}

void InputReader::close(const Input& input, const rdb::Ending& ending) {
  if (commands_.is_in_transaction()) {
    throw Error(ErrorKind::truncated,
                "the AOF ends inside a transaction; redis-check-aof --fix cuts that off",
                {.source = input.name, .offset = reader_->offset()});
  }
  if (ending.lacks_checksum) {
    warnings_.push_back(fmt::format(
        "{} has no checksum: its structure is sound, but changed bytes may go unseen", input.name));
  }
  if (ending.has_trailing_bytes) {
    warnings_.push_back(fmt::format("{}: ignored the bytes after the checksum, from offset {}", input.name,
                                    reader_->offset()));
  }
  if (ending.commands_follow) warnings_.push_back(fmt::format("left out the commands in {}", input.name));
  finished_bytes_ += bytes_->bytes_consumed();
  reader_.reset();
  bytes_.reset();
  ++current_;
}

// A key outside its shard's slots was on the move, or was stranded by a migration that was given up.
// Every shard has the cluster's libraries, which count once.
void InputReader::check_shard(const SlotSet& slots, flow::Batch& batch) {
  SlotSet foreign;
  std::erase_if(batch.list, [&](const Record& record) {
    if (record.kind == Record::Kind::library) return !shard_libraries_.emplace(record.key).second;
    if (record.kind != Record::Kind::key) return false;
    if (const std::uint16_t slot = slot_of(record.key); !slots[slot]) foreign.set(slot);
    return false;
  });
  if (foreign.none()) return;
  fail(ErrorKind::link,
       "{} holds keys of cluster {}, which it does not own: they are being moved, or redis-cli --cluster fix "
       "--cluster-search-multiple-owners must repair that",
       batch.source->name, describe_slots(foreign));
}

}  // namespace rdbkit::source
