#pragma once

#include <span>

#include "crew.h"
#include "rdbkit/convert/payload.h"
#include "rdbkit/convert/rebuild.h"

namespace rdbkit::target {

/// The commands for one item, or for a run of small strings, whose replies are judged together.
struct Unit {
  enum class Way : std::uint8_t {
    /// These four send nothing.
    expired,
    skipped,
    needs_look,
    staged,

    mset,
    set,
    restore,
    /// With a TTL, where the target takes no deadline.
    restore_relative,
    rebuild,
    /// The one that the item's step asks for.
    other,
  };

  Way way = Way::other;
  /// Whether it has an argument that some servers would refuse.
  bool is_large = false;
  /// For a RESTORE: whether it may have had options, and whether other commands could write the value.
  bool has_options = false;
  bool has_other_way = false;
  /// For an expiry query: whether it is PTTL between two TIME commands, and not PEXPIRETIME.
  bool reads_clock = false;
  std::uint32_t items = 1;
  std::uint32_t replies = 0;
};

/// Chooses and writes the commands for keys. Strings go as MSET or SET, which cost a server least, and other
/// values as RESTORE; ordinary commands serve where that is refused.
class KeyCommands {
 public:
  KeyCommands(Crew& crew, Outlet& out);

  /// Readies it for the crew's task and the present time, and puts the items that can share a command first.
  void prepare(std::vector<Item>& items);
  /// Writes the commands for the first of `items`, and perhaps for more.
  [[nodiscard]] Unit write(std::span<const Item> items);

  /// The deadline to send; 0 for none.
  [[nodiscard]] std::int64_t deadline_of(const rdb::Record& key) const;
  /// Whether the key, once written, is sure to exist for that much longer.
  [[nodiscard]] bool outlasts(const rdb::Record& key, std::int64_t time_ms);

  /// Whether a key may have been written with a relative TTL, which makes its expiry time inexact.
  [[nodiscard]] bool uses_relative_ttls() const {
    return !abilities_.has_restore_options || !target_.dialect.has_absolute_restore();
  }
  [[nodiscard]] std::int64_t get_server_time_ms() const { return crew_.servers.get_time_ms(); }

  [[nodiscard]] const convert::Target& target() const { return target_; }
  [[nodiscard]] rdb::Scratch& scratch() { return scratch_; }

 private:
  [[nodiscard]] bool can_share(const Item& item) const;
  [[nodiscard]] bool can_set(const rdb::Record& key);
  [[nodiscard]] Unit write_expired(const Item& item);
  [[nodiscard]] Unit write_value(const Item& item);
  [[nodiscard]] Unit write_mset(std::span<const Item> items);
  [[nodiscard]] Unit write_set(const Item& item);
  [[nodiscard]] Unit write_restore(const Item& item, const rdb::Element& payload);
  [[nodiscard]] Unit write_rebuilt(const Item& item);
  [[nodiscard]] Unit write_deadlines(const Item& item);
  [[nodiscard]] Unit write_expiry_query(const Item& item);
  [[nodiscard]] Unit write_together(const Item& item, Unit::Way way,
                                    const std::function<void(Outlet&)>& write);
  [[nodiscard]] Unit begin(const Item& item, Unit::Way way);

  Crew& crew_;
  Abilities& abilities_;
  Outlet& out_;
  convert::Target target_;
  std::int64_t now_ms_ = 0;
  rdb::Scratch scratch_;
  convert::PayloadMaker payloads_{scratch_};
};

}  // namespace rdbkit::target
