#pragma once

#include <utility>

namespace rdbkit::convert {

/// The commands that give a stream its groups and counters. `write` takes the words of one, as text or as any
/// type in which the caller has its ids and numbers.
///
/// A server only makes an entry pending while it exists, yet a pending entry may have been deleted, and ids
/// can only be added in ascending order. So the groups come first, while the stream is empty: each gets
/// stand-ins for its pending entries, claims them, and then the stream is emptied and its last id reset.
/// The real entries follow, and the counters come last.
template <typename Key, typename Write>
class StreamBuilder {
 public:
  StreamBuilder(Key key, Write write) : key_(key), write_(std::move(write)) {}

  void create() {
    add_stand_in("0-1");
    remove_stand_ins();
  }
  void add_group(const auto& group, const auto& last_id) { write_("xgroup", "create", key_, group, last_id); }
  void add_consumer(const auto& group, const auto& consumer) {
    write_("xgroup", "createconsumer", key_, group, consumer);
  }

  void add_stand_in(const auto& id) {
    write_("xadd", key_, id, "x", "y");
    has_stand_ins_ = true;
  }
  /// These two need a stand-in for the id.
  void claim(const auto& group, const auto& consumer, const auto& id, const auto& delivered_at_ms,
             const auto& delivery_count) {
    write_("xclaim", key_, group, consumer, "0", id, "time", delivered_at_ms, "retrycount", delivery_count,
           "justid", "force");
  }
  void nack(const auto& group, const auto& id, const auto& delivery_count) {
    write_("xnack", key_, group, "fail", "ids", "1", id, "retrycount", delivery_count, "force");
  }
  void remove_stand_ins() {
    if (!std::exchange(has_stand_ins_, false)) return;
    write_("xtrim", key_, "maxlen", "0");
    set_last_id("0-0");
  }

  void limit_messages(const auto& duration_seconds, const auto& max_ids) {
    write_("xcfgset", key_, "idmp-duration", duration_seconds, "idmp-maxsize", max_ids);
  }
  void add_message(const auto& producer, const auto& message_id, const auto& id) {
    add_stand_in(id);
    write_("xidmprecord", key_, producer, message_id, id);
    remove_stand_ins();
  }

  void set_last_id(const auto& id) { write_("xsetid", key_, id); }
  void set_history(const auto& last_id, const auto& entries_added, const auto& max_deleted_id) {
    write_("xsetid", key_, last_id, "entriesadded", entries_added, "maxdeletedid", max_deleted_id);
  }
  void set_entries_read(const auto& group, const auto& last_id, const auto& count) {
    write_("xgroup", "setid", key_, group, last_id, "entriesread", count);
  }

 private:
  Key key_;
  Write write_;
  bool has_stand_ins_ = false;
};

}  // namespace rdbkit::convert
