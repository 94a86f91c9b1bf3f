#include "stream_sizes.h"

#include <bit>
#include <utility>

#include "layout.h"

namespace rdbkit::memory {
namespace {

class StateSizes final : public rdb::StreamStateVisitor {
 public:
  explicit StateSizes(const Model& model)
      : model_(model), groups_(model), consumers_(model), ids_(model), producers_(model) {}

  [[nodiscard]] std::uint64_t total() {
    if (has_groups_) bytes_ += tree_bytes(groups_);
    if (has_producers_) bytes_ += tree_bytes(producers_);
    if (model_.design != Model::Design::redis || pending_ == 0) return bytes_;
    // A tree of all pending ids lists each one's groups. Groups are taken to share only the ids that they
    // must.
    constexpr std::uint64_t kListBytes = 48;
    constexpr std::uint64_t kListNodeBytes = 24;
    const std::uint64_t distinct = std::max(std::min(pending_, length_), most_pending_);
    const double share = static_cast<double>(distinct) / static_cast<double>(pending_);
    return bytes_ + static_cast<std::uint64_t>(share * static_cast<double>(pending_tree_bytes_)) +
           distinct * kListBytes + pending_ * model_.allocation(kListNodeBytes);
  }

 private:
  std::uint64_t tree_bytes(RadixTree& tree) const {
    return model_.allocation(model_.radix_tree_bytes) + tree.take_bytes();
  }

  void counters(const rdb::StreamCounters& counters) override { length_ = counters.length; }
  void group(const rdb::StreamGroup& group) override {
    has_groups_ = true;
    groups_.add(group.name);
    bytes_ +=
        model_.allocation(model_.group_bytes) + group.pending_count * model_.allocation(model_.pending_bytes);
    group_pending_ = group.pending_count;
    pending_ += group_pending_;
    most_pending_ = std::max(most_pending_, group_pending_);
  }
  void pending(const rdb::PendingEntry& entry) override { ids_.add(entry.id); }
  void consumers(std::uint64_t /*count*/) override {
    const std::uint64_t bytes = tree_bytes(ids_);
    bytes_ += bytes;
    if (group_pending_ > 0) pending_tree_bytes_ += bytes;
  }
  void consumer(const rdb::StreamConsumer& consumer) override {
    if (std::exchange(has_consumer_, true)) bytes_ += tree_bytes(ids_);
    consumers_.add(consumer.name);
    bytes_ += model_.allocation(model_.consumer_bytes) + model_.string(consumer.name.size());
  }
  void consumer_pending(rdb::StreamId id) override { ids_.add(id); }
  void group_end() override {
    if (std::exchange(has_consumer_, false)) bytes_ += tree_bytes(ids_);
    bytes_ += tree_bytes(consumers_);
  }

  void producer(PaddedView name, std::uint64_t message_count) override {
    constexpr std::uint64_t kProducerBytes = 24;
    if (model_.design != Model::Design::redis) return;
    has_producers_ = true;
    producers_.add(name);
    bytes_ += model_.allocation(kProducerBytes) + model_.allocation(model_.table_bytes) +
              kPointerBytes * std::bit_ceil(std::clamp<std::uint64_t>(message_count, 4, UINT32_MAX));
  }
  void message(PaddedView message_id, rdb::StreamId /*entry*/) override {
    constexpr std::uint64_t kMessageBytes = 32;
    if (has_producers_)
      bytes_ += model_.allocation(kMessageBytes + message_id.size()) + model_.allocation(kTableEntryBytes);
  }

  const Model& model_;
  RadixTree groups_;
  RadixTree consumers_;
  RadixTree ids_;
  RadixTree producers_;
  bool has_groups_ = false;
  bool has_consumer_ = false;
  bool has_producers_ = false;
  std::uint64_t length_ = 0;
  std::uint64_t group_pending_ = 0;
  std::uint64_t most_pending_ = 0;
  std::uint64_t pending_ = 0;
  std::uint64_t pending_tree_bytes_ = 0;
  std::uint64_t bytes_ = 0;
};

}  // namespace

std::uint64_t RadixTree::node_bytes(std::uint64_t letters, std::uint64_t pointers) const {
  constexpr std::uint64_t kHeaderBytes = 4;
  return model_.allocation(((kHeaderBytes + letters + 7) & ~7U) + pointers * kPointerBytes);
}

// A run of nodes with one child each is stored as one.
void RadixTree::close_below(std::size_t depth) {
  std::uint64_t run = 0;
  for (std::size_t at = last_size_; at-- > depth;) {
    if (children_[at] == 1) {
      ++run;
      continue;
    }
    if (run > 0) bytes_ += node_bytes(std::exchange(run, 0), 1);
    bytes_ += node_bytes(children_[at], children_[at]);
  }
  if (run > 0) bytes_ += node_bytes(run, 1);
}

void RadixTree::add(std::string_view key) {
  key = key.substr(0, kMaxKeyBytes);
  std::size_t fresh_from = 0;
  if (!std::exchange(is_empty_, false)) {
    const auto shared = static_cast<std::size_t>(
        std::ranges::mismatch(key, std::string_view(last_.data(), last_size_)).in1 - key.begin());
    close_below(shared + 1);
    children_[shared] = shared < last_size_ ? children_[shared] + 1 : 1;
    fresh_from = shared + 1;
  }
  for (std::size_t at = fresh_from; at < key.size(); ++at) children_[at] = 1;
  last_size_ = key.copy(last_.data(), key.size());
  bytes_ += node_bytes(0, 1);
}

void RadixTree::add(rdb::StreamId id) {
  std::array<char, rdb::StreamId::kRawBytes> raw;
  store_le(store_le(raw.data(), std::byteswap(id.ms)), std::byteswap(id.sequence));
  add({raw.data(), raw.size()});
}

std::uint64_t RadixTree::take_bytes() {
  if (std::exchange(is_empty_, true)) return node_bytes(0, 0);
  close_below(0);
  return std::exchange(bytes_, 0);
}

std::uint64_t stream_state_bytes(const Model& model, io::Cursor& in, rdb::Encoding encoding) {
  StateSizes sizes(model);
  rdb::read_stream_state(in, encoding, sizes);
  return sizes.total();
}

}  // namespace rdbkit::memory
