// The commands for one record of a stream.

#include "exported.h"
#include "rdbkit/convert/stream_builder.h"

namespace rdbkit::rows {
namespace {

using rdb::Encoding;

struct WriteForRecord {
  void operator()(const auto&... words) const { out.command(words...); }

  CommandWriter& out;
};

class StreamBuild {
 public:
  explicit StreamBuild(const KeyBuild& build)
      : build_(build),
        record_(build.record),
        builder_(build.key, {build.out}),
        target_(build.settings.target) {}

  void run() {
    // The groups' ids would not fit other entries, and stand-ins must not meet those that are there.
    const bool keeps_state = !build_.settings.merges && !build_.settings.drops_stream_ids;
    if (keeps_state) {
      add_groups();
    } else if (record_.has("groups") || record_.has("messages")) {
      if (!target_.allow_loss)
        fail(ErrorKind::loss,
             "a stream's groups cannot be restored with --merge or --stream-id drop; --allow-loss goes on "
             "without them");
      build_.remarks.note("have lost their stream's groups", build_.line);
    }
    for (const Exported& entry : record_.objects("value")) {
      std::vector<std::string_view> body;
      entry.add_pairs("body", body);
      build_.out.write(body, "XADD", build_.key,
                       build_.settings.drops_stream_ids ? "*"_padded : entry.word("id"));
    }
    if (keeps_state) set_counters();
  }

 private:
  void add_groups() {
    if (build_.is_first && (record_.has("groups") || record_.has("idempotency") || !record_.has("value")))
      builder_.create();
    for (const Exported& group : record_.objects("groups"))
      builder_.add_group(group.data("name"), group.word("lastId"));
    for (const Exported& consumer : record_.objects("consumers"))
      builder_.add_consumer(consumer.data("group"), consumer.data("name"));
    for (const Exported& entry : record_.objects("pending")) add_pending(entry);
    const bool has_idempotency = target_.dialect.reads(Encoding::stream_v4);
    if (!has_idempotency && (record_.has("idempotency") || record_.has("messages")))
      return target_.lose(rdb::Loss::idempotency, build_.remarks.losses);
    for (const Exported& limits : record_.objects("idempotency"))
      builder_.limit_messages(limits.word("duration"), limits.word("maxSize"));
    for (const Exported& message : record_.objects("messages"))
      builder_.add_message(message.data("producer"), message.data("message"), message.word("id"));
  }

  void add_pending(const Exported& entry) {
    const bool is_nacked = !entry.has("consumer");
    builder_.add_stand_in(entry.word("id"));
    if (is_nacked && target_.dialect.reads(Encoding::stream_v5)) {
      builder_.nack(entry.data("group"), entry.word("id"), entry.word("count"));
    } else {
      if (is_nacked) target_.lose(rdb::Loss::nacked_entry, build_.remarks.losses);
      builder_.claim(entry.data("group"), is_nacked ? "rdbkit-nacked"_padded : entry.data("consumer"),
                     entry.word("id"), entry.word("time"), entry.word("count"));
    }
    builder_.remove_stand_ins();
  }

  void set_counters() {
    const bool has_history = target_.dialect.reads(Encoding::stream_v2);
    if (record_.has("lastId") && has_history) {
      builder_.set_history(record_.word("lastId"), record_.word("entriesAdded"),
                           record_.word("maxDeletedId"));
    } else if (record_.has("lastId")) {
      builder_.set_last_id(record_.word("lastId"));
    }
    for (const Exported& group : has_history ? record_.objects("entriesRead") : std::vector<Exported>())
      builder_.set_entries_read(group.data("group"), group.word("lastId"), group.word("count"));
  }

  const KeyBuild& build_;
  const Exported& record_;
  convert::StreamBuilder<std::string_view, WriteForRecord> builder_;
  const convert::Target& target_;
};

}  // namespace

void build_stream(const KeyBuild& build) { StreamBuild(build).run(); }

}  // namespace rdbkit::rows
