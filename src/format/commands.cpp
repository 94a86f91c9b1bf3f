// dump and resp: commands for `redis-cli --pipe`. dump sends each key as one RESTORE where it can;
// resp does so only for streams and modules' values, and otherwise sends ordinary commands.

#include <utility>

#include "aof_commands.h"
#include "formats.h"
#include "formatter.h"
#include "rdbkit/convert/command.h"
#include "rdbkit/convert/payload.h"
#include "rdbkit/convert/rebuild.h"
#include "rdbkit/rdb/check.h"

namespace rdbkit::format {
namespace {

using convert::write_command;
using flow::Fate;
using rdb::Record;

enum class Style : std::uint8_t { dump, resp };

bool prefers_restore(Style style, const Record& key) {
  return style == Style::dump || rdb::has_tail(key.encoding) || key.has_metadata();
}

bool needs_restore(const Record& key, const rdb::Dialect& dialect) {
  return (key.has_metadata() && dialect.has_key_metadata()) || !convert::Rebuilder::can_rebuild(key);
}

// A server trusts a payload's listpack, and may crash on it days later. Small ones cost little to check.
bool is_checked_before_restore(const Record& key) {
  const rdb::EncodingInfo& info = info_of(key.encoding);
  return info.frame == rdb::Frame::single && info.container != rdb::Container::none;
}

bool is_too_big_to_restore(const Record& key, const rdb::Dialect& dialect) {
  return key.value().size() > limits::kMaxRestoreBytes && !needs_restore(key, dialect);
}

// What the ordered step knows of an AOF's replay.
struct Replay {
  command::DeferredKeys deferred_keys;
  bool in_transaction = false;
  bool ends_with_whole_batch = true;
};

template <Style kStyle>
class CommandFormatter final : public Formatter {
 public:
  CommandFormatter(const Context& context, const flow::Output::WaitForTurn& wait_for_turn, Replay& replay)
      : Formatter(context, wait_for_turn), replay_(replay), aof_commands_(context, deferred_keys_) {}

  void join(const flow::Batch& batch, flow::Tally& tally) override {
    Formatter::join(batch, tally);
    replay_.deferred_keys.merge(deferred_keys_);
    replay_.in_transaction = std::exchange(in_transaction_, std::nullopt).value_or(replay_.in_transaction);
    replay_.ends_with_whole_batch = true;
  }

 private:
  void deliver(std::string_view bytes) override {
    replay_.ends_with_whole_batch = false;
    Formatter::deliver(bytes);
  }

  Fate write_key(const Record& key, const rdb::Piece& piece) override {
    if (!source().commands_follow) [[likely]]
      return write_value(key, piece);
    const auto defer = [&](std::int64_t at_ms, bool is_for_fields) {
      deferred_keys_.add_key({key.db, key.key}, settings().expiry.defer(at_ms), is_for_fields);
      return settings().expiry.defer(at_ms);
    };
    Record deferred = key;
    if (key.expires()) {
      deferred.expire_at_ms = defer(key.expire_at_ms, false);
      deferred.expiry = Record::Expiry::milliseconds;
    }
    if (target().dialect.has_field_ttls())
      target().map_field_deadline = [&](std::int64_t at_ms) { return defer(at_ms, true); };
    const Fate fate = write_value(deferred, piece);
    target().map_field_deadline = nullptr;
    return fate;
  }

  Fate write_value(const Record& key, const rdb::Piece& piece) {
    const bool restores = prefers_restore(kStyle, key);
    if (restores && is_checked_before_restore(key)) rdb::check(key, scratch());
    if (restores && key.is_due(target().now_ms)) return Fate::expired;
    if (piece.opens() && !target().admits(key, losses())) return Fate::skipped;
    if (!restores) return rebuild(key, piece, key.key);

    if (!is_too_big_to_restore(key, target().dialect) && is_payload_portable(key)) {
      const convert::Plan plan = convert::plan_value(key, target(), scratch());
      if (plan.is_empty) return Fate::skipped;
      const rdb::Element payload = payloads_.of_key(key, plan, target());
      if (!plan.rewrites || payload.size() <= limits::kMaxRestoreBytes ||
          needs_restore(key, target().dialect)) {
        if (plan.rewrites) target().lose(plan.losses, losses());
        restore(key, payload);
        return Fate::written;
      }
    }
    return settings().replace ? rebuild(key, piece, key.key) : rebuild_aside(key, piece);
  }

  // Without --for the receiving server is unknown, and a listpack in another version's form can crash it.
  bool is_payload_portable(const Record& key) {
    if (!target().dialect.is_native() || !convert::has_version_dependent_listpack(key, scratch()))
      return true;
    if (needs_restore(key, target().dialect))
      fail(ErrorKind::unsupported, "its payload depends on the server's version; name the server with --for");
    return false;
  }

  void restore(const Record& key, const rdb::Element& payload) {
    const bool absolute = key.expires() && target().dialect.has_absolute_restore();
    const bool replace = settings().replace;
    // RESTORE reads 0 as no expiry.
    convert::begin_command(out(), (absolute ? 1U : 0U) + (replace ? 1U : 0U), "restore", key.key,
                           absolute ? key.expire_at_ms : 0, payload);
    if (replace) convert::write_argument(out(), "replace");
    if (absolute) convert::write_argument(out(), "absttl");
    if (key.expires() && !absolute) write_command(out(), "pexpireat", key.key, key.expire_at_ms);
  }

  Fate rebuild(const Record& key, const rdb::Piece& piece, PaddedView name) {
    if (piece.opens() && settings().replace) write_command(out(), "del", name);
    if (!rebuilder_.write({key, piece, name, target(), losses()})) return Fate::skipped;
    if (piece.closes() && key.expires()) {
      const bool in_seconds = key.expiry == Record::Expiry::seconds;
      write_command(out(), in_seconds ? "expireat" : "pexpireat", name,
                    key.expire_at_ms / (in_seconds ? 1000 : 1));
    }
    return Fate::written;
  }

  // Commands would add to a key that exists, where RESTORE refuses. So the value is built under another
  // name in the same slot and renamed. If that name is still there afterwards, a RESTORE onto it draws the
  // BUSYKEY error that the user expects.
  Fate rebuild_aside(const Record& key, const rdb::Piece& piece) {
    const Buffer aside(convert::staging_name(key.key));
    if (piece.opens()) write_command(out(), "del", aside.view());
    const Fate fate = rebuild(key, piece, aside.view());
    if (!piece.closes() || fate != Fate::written) return fate;
    write_command(out(), "renamenx", aside.view(), key.key);
    write_command(out(), "restore", aside.view(), "0", payloads_.of_empty_string(target().dialect.version));
    write_command(out(), "del", aside.view());
    return fate;
  }

  void pass_on(const Record& command) {
    if (command.key == "multi" || command.key == "exec") in_transaction_ = command.key == "multi";
    aof_commands_.write(command, target(), tally(), out());
  }

  void write_other(const Record& record) override {
    if (record.kind == Record::Kind::command) return pass_on(record);
    if (record.kind == Record::Kind::select_db) write_command(out(), "select", record.db);
    if (record.kind != Record::Kind::library) return;
    if (!target().admits_library(record.key, losses())) return;
    const bool replace = settings().replace;
    if (kStyle == Style::dump) {
      convert::begin_command(out(), replace ? 1 : 0, "function", "restore",
                             payloads_.of_library(record, target().dialect.version));
      if (replace) convert::write_argument(out(), "replace");
    } else if (replace) {
      write_command(out(), "function", "load", "replace", record.key);
    } else {
      write_command(out(), "function", "load", record.key);
    }
  }

  Replay& replay_;
  command::DeferredKeyBatch deferred_keys_;
  AofCommandWriter aof_commands_;
  std::optional<bool> in_transaction_;
  convert::PayloadMaker payloads_{scratch()};
  convert::Rebuilder rebuilder_{out(), scratch(), settings().batch_size};
};

template <Style kStyle>
class CommandOutput final : public flow::Output {
 public:
  explicit CommandOutput(const Context& context)
      : context_(context), replay_{{context.settings.expiry, context.spool}} {}

  std::unique_ptr<Worker> make_worker(WaitForTurn wait_for_turn) override {
    return std::make_unique<CommandFormatter<kStyle>>(context_, wait_for_turn, replay_);
  }
  [[nodiscard]] bool takes_commands() const override { return true; }
  [[nodiscard]] bool wants_pieces(const Record& key, const rdb::DumpInfo& source) const override {
    const rdb::Dialect dialect = context_.settings.target.for_dump(source);
    return !dialect.lacks(key.type) && (!prefers_restore(kStyle, key) || is_too_big_to_restore(key, dialect));
  }
  [[nodiscard]] bool decodes(const Record& key) const override {
    if (prefers_restore(kStyle, key)) return is_checked_before_restore(key);
    // A long string is checked before its command begins, which a failure could not take back.
    return key.type != rdb::Type::array && key.stored.in_memory();
  }

  void finish(flow::Tally& /*total*/) override { close_replay(); }
  void abandon() override {
    // After a command that was cut off, more bytes could complete it.
    if (replay_.ends_with_whole_batch) close_replay();
  }

 private:
  void close_replay() {
    Outlet out(limits::kBatchBytes, [&](PaddedView bytes) { context_.sink.write(bytes); });
    if (replay_.in_transaction) write_command(out, "discard");
    if (!std::exchange(has_restored_ttls_, true)) {
      replay_.deferred_keys.write_restoring_commands(out);
      replay_.deferred_keys.write_time_check(out);
    }
    out.flush();
  }

  Context context_;
  Replay replay_;
  bool has_restored_ttls_ = false;
};

}  // namespace

std::unique_ptr<flow::Output> open_dump(const Context& context) {
  return std::make_unique<CommandOutput<Style::dump>>(context);
}

std::unique_ptr<flow::Output> open_resp(const Context& context) {
  return std::make_unique<CommandOutput<Style::resp>>(context);
}

}  // namespace rdbkit::format
