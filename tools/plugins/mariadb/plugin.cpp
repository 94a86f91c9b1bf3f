// An example of a sink: `ret -n mariadb -c my.cnf` mirrors strings and hashes into MariaDB or MySQL.
#include <rdbkit/plugin.h>

#include <stdexcept>

#include "commands.h"

namespace mirror {
namespace {

std::string_view view(rdbkit_bytes bytes) { return {bytes.data, bytes.size}; }

class Mirror {
 public:
  explicit Mirror(const char* option_file) : tables_(option_file), position_(tables_.position()) {}

  void take(const rdbkit_event& event) {
    items_.clear();
    for (std::size_t index = 0; index < event.item_count; ++index) items_.push_back(view(event.items[index]));
    if (event.kind == RDBKIT_SNAPSHOT_START) tables_.clear(std::nullopt);
    if (event.kind == RDBKIT_KEY) take_key(event);
    if (event.kind == RDBKIT_COMMAND) apply(event.db, items_, tables_);
    position_ = event.position;
  }
  void flush() { tables_.commit(position_.value_or("")); }
  [[nodiscard]] const char* position() const { return position_ ? position_->c_str() : nullptr; }

 private:
  void take_key(const rdbkit_event& event) {
    const Key key = {event.db, view(event.key)};
    const std::string_view type = event.type;
    if (type == "string") {
      if (event.is_first != 0) string_.clear();
      for (const std::string_view part : items_) string_ += part;
      if (event.is_last != 0) tables_.set(key, string_);
    } else if (type == "hash" || type == "ttlhash") {
      if (event.item_width < 2) throw std::runtime_error("it needs -p default");
      for (std::size_t at = 0; at < items_.size(); at += event.item_width)
        tables_.set_field(key, items_[at], items_[at + 1]);
    }
  }

  Tables tables_;
  std::optional<std::string> position_;
  std::vector<std::string_view> items_;
  std::string string_;
};

// No exception may reach the host.
template <typename Action>
const char* guarded(const Action& action) {
  static std::string failure;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    failure = error.what();
    return failure.c_str();
  }
}

Mirror& mirror_of(void* state) { return *static_cast<Mirror*>(state); }

}  // namespace
}  // namespace mirror

const rdbkit_plugin* rdbkit_plugin_entry() {
  using namespace mirror;
  static constexpr rdbkit_plugin kPlugin = {
      .version = RDBKIT_PLUGIN_VERSION,
      .open = [](const rdbkit_host* host,
                 void** state) { return guarded([&] { *state = new Mirror(host->config); }); },
      .event = [](void* state,
                  const rdbkit_event* event) { return guarded([&] { mirror_of(state).take(*event); }); },
      .flush = [](void* state) { return guarded([&] { mirror_of(state).flush(); }); },
      .position = [](void* state) { return mirror_of(state).position(); },
      .close = [](void* state) { delete static_cast<Mirror*>(state); },
  };
  return &kPlugin;
}
