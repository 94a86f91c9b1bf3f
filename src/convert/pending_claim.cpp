#include "rdbkit/convert/pending_claim.h"

#include "rdbkit/convert/payload.h"
#include "rdbkit/rdb/stream_writer.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::convert {
namespace {

struct StateLocator : rdb::Visitor {
  static bool opens_node(std::uint64_t /*size*/) { return false; }
  void tail(io::Cursor& in, rdb::Encoding encoding) {
    state_offset = in.offset();
    rdb::StreamStateVisitor skipper;
    rdb::read_stream_state(in, encoding, skipper);
  }
  std::uint64_t state_offset = 0;
};

// Run it twice: the first pass finds the entry's present owner, and the second writes the state.
class ClaimWriter final : public rdb::StreamStateWriter {
 public:
  ClaimWriter(rdb::Encoding encoding, const PendingClaim& claim, std::optional<std::string>& owner,
              Buffer& out)
      : StreamStateWriter(encoding, out), claim_(claim), owner_(owner) {}

  void group(const rdb::StreamGroup& group) override {
    is_in_group_ = group.name == claim_.group;
    StreamStateWriter::group(group);
  }
  void pending(const rdb::PendingEntry& entry) override {
    StreamStateWriter::pending(is_in_group_ && entry.id == claim_.entry.id ? claim_.entry : entry);
  }
  void consumer(const rdb::StreamConsumer& stored) override {
    consumer_name_ = stored.name;
    const bool is_new_owner = is_in_group_ && stored.name == claim_.consumer;
    rdb::StreamConsumer changed = stored;
    if (is_new_owner) ++changed.pending_count;
    if (is_in_group_ && owner_ == consumer_name_) --changed.pending_count;
    StreamStateWriter::consumer(changed);
    if (is_new_owner) StreamStateWriter::consumer_pending(claim_.entry.id);
  }
  void consumer_pending(rdb::StreamId id) override {
    if (!is_in_group_ || id != claim_.entry.id) return StreamStateWriter::consumer_pending(id);
    owner_ = consumer_name_;
  }

 private:
  const PendingClaim& claim_;
  std::optional<std::string>& owner_;
  std::string consumer_name_;
  bool is_in_group_ = false;
};

}  // namespace

std::optional<Buffer> apply_claim(PaddedView payload, const PendingClaim& claim) {
  const rdb::Record stream = rdb::record_of_payload(io::ByteRange(payload));
  if (stream.type != rdb::Type::stream) return std::nullopt;
  rdb::Scratch scratch;
  StateLocator locator;
  walk(stream, scratch, locator);

  std::optional<std::string> owner;
  Buffer out;
  for (int pass = 0; pass < 2; ++pass) {
    out.clear();
    out.append(payload.substr(0, locator.state_offset));
    ClaimWriter writer(stream.encoding, claim, owner, out);
    io::RangeCursor in(stream.stored.between(locator.state_offset, stream.stored.end()), scratch.window);
    rdb::read_stream_state(in, stream.encoding, writer);
    if (!owner) return std::nullopt;
  }
  seal_payload(out, load_le<std::uint16_t>(payload.data() + stream.stored.end()));
  return out;
}

}  // namespace rdbkit::convert
