#include "rdbkit/source/key_resync.h"

#include "rdbkit/flow/driver.h"

namespace rdbkit::source {

KeyResync::KeyResync(DirtyKeys& dirty_keys, KeyCopier& copier, std::uint64_t stream_offset,
                     const Environment& environment)
    : stop_(environment.stop),
      encoded_names_(dirty_keys.select_next()),
      copies_("a key that was copied again", copier.family(), environment) {
  for (const std::string& encoded : encoded_names_)
    keys_.push_back({KeyName::decode(encoded).db, KeyName::decode(encoded).key});
  copier.copy(keys_, copies_);
  may_hide_keys_ = copier.may_hide_keys();
  payload_version_ = copier.get_payload_version();
  for (const KeyCopier::Key& key : keys_) {
    install_offset_ = std::max(install_offset_, key.offset);
    if (key.offset >= stream_offset) continue;
    fail(ErrorKind::link,
         "source offset {} is below stream offset {}; the source may have restarted or failed over",
         key.offset, stream_offset);
  }
}

flow::Passes KeyResync::read_copies(const flow::Selector* selector) {
  return copies_.passes(
      selector, [this](const std::string& /*activity*/, flow::Source& source,
                       const flow::Selector* pass_selector, flow::Output& output, flow::Tally& tally) {
        Stop pass_stop(&stop_);
        flow::run({source, pass_stop, 1, pass_selector}, output, tally);
      });
}

}  // namespace rdbkit::source
