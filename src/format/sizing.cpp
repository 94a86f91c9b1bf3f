#include "sizing.h"

#include <algorithm>
#include <utility>

namespace rdbkit::format {

using flow::Fate;

void SizingFormatter::begin(const flow::Batch& batch) {
  if (std::exchange(modelled_, batch.source) != batch.source) {
    const bool is_named = !target().dialect.is_native() && !settings().target.names_only_a_version();
    choice_ = is_named ? memory::model_for(target().dialect) : memory::model_for(source());
    choice_.model.quantum = settings().malloc_quantum;
  }
  shares_ = {choice_.model, batch.tables};
}

void SizingFormatter::write_other(const rdb::Record& record) {
  if (const auto tables = rdb::table_sizes_after(record)) shares_ = {choice_.model, *tables};
}

Fate SizingFormatter::write_key(const rdb::Record& key, const rdb::Piece& piece) {
  has_keys_ = true;
  const memory::Shape shape = memory::measure(choice_.model, key, piece, scratch());
  if (piece.part == rdb::Piece::Part::whole) [[likely]]
    return take({key, shape, memory::size_of(choice_.model, shares_, key, shape)});
  piece_ = shape;
  return Fate::filtered;
}

void SizingFormatter::join(const flow::Batch& batch, flow::Tally& tally) {
  if (std::exchange(has_keys_, false)) {
    if (!choice_.remark.empty()) output_.context_.warn(std::exchange(choice_.remark, ""));
    if (!std::ranges::contains(output_.servers_, choice_.model.server))
      output_.servers_.push_back(choice_.model.server);
  }
  // A key in pieces has its size, and so its fate, only once they are all added up.
  if (batch.piece.part != rdb::Piece::Part::whole) output_.pieces_so_far_.add(choice_.model, piece_);
  if (batch.piece.part == rdb::Piece::Part::tail) {
    const rdb::Record& key = batch.list.front();
    const memory::Shape shape = std::exchange(output_.pieces_so_far_, {});
    --tally.keys[Fate::filtered];
    ++tally.keys[take({key, shape, memory::size_of(choice_.model, shares_, key, shape)})];
  }
  gather();
  Formatter::join(batch, tally);
}

}  // namespace rdbkit::format
