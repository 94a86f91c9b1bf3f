#pragma once

#include <functional>
#include <vector>

#include "rdbkit/convert/payload.h"
#include "rdbkit/plugin.h"

namespace rdbkit::plugin {

/// Turns a value into the items of one or more events, as plugin.h describes them.
class Items {
 public:
  using Send = std::function<void(const rdbkit_event&)>;

  /// `event` has all but the items.
  void send_value(const rdb::Record& key, const rdb::DumpInfo& source, bool as_payload, rdbkit_event event,
                  const Send& send);

 private:
  friend struct ItemVisitor;

  void add(const rdb::Element& item);
  void add_parts(const rdb::Element& string);
  void end_element();
  void send_waiting(bool is_last);

  rdb::Scratch scratch_;
  convert::PayloadMaker payloads_{scratch_};
  Buffer bytes_;
  std::vector<rdbkit_bytes> items_;
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): its kind is set before it is sent
  rdbkit_event event_{};
  const Send* send_ = nullptr;
};

}  // namespace rdbkit::plugin
