// A plug-in, through the C interface.
#include <dlfcn.h>

#include <utility>

#include "items.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "sinks.h"

namespace rdbkit::plugin {
namespace {

// It stays loaded, since the libraries that it has brought along may not bear being unloaded.
const rdbkit_plugin& load(const std::string& path) {
  void* const library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread
  if (library == nullptr) fail(ErrorKind::config, "cannot load the plug-in: {}", ::dlerror());
  const auto entry =
      reinterpret_cast<decltype(&rdbkit_plugin_entry)>(::dlsym(library, "rdbkit_plugin_entry"));
  const rdbkit_plugin* const plugin = entry == nullptr ? nullptr : entry();
  if (plugin == nullptr) fail(ErrorKind::config, "{} is no plug-in: it lacks rdbkit_plugin_entry", path);
  if (plugin->version != RDBKIT_PLUGIN_VERSION) {
    fail(ErrorKind::config, "{} is built for version {} of the plug-in interface, and this is version {}",
         path, plugin->version, RDBKIT_PLUGIN_VERSION);
  }
  if (plugin->event == nullptr) fail(ErrorKind::config, "{} takes no events", path);
  return *plugin;
}

rdbkit_bytes bytes_of(std::string_view text) { return {text.data(), text.size()}; }

class LibrarySink final : public Sink {
 public:
  LibrarySink(std::string path, SinkSettings settings)
      : path_(std::move(path)), settings_(std::move(settings)), plugin_(load(path_)) {}
  LibrarySink(const LibrarySink&) = delete;
  LibrarySink& operator=(const LibrarySink&) = delete;
  ~LibrarySink() override {
    if (plugin_.close != nullptr) plugin_.close(state_);
  }

  void open() {
    if (plugin_.open != nullptr) check(plugin_.open(&host_, &state_));
  }

  void mark(Mark mark, const std::string& position) override {
    send(event_at(mark == Mark::snapshot_start ? RDBKIT_SNAPSHOT_START : RDBKIT_SNAPSHOT_END, 0, position));
  }

  void record(const rdb::Record& record, const rdb::DumpInfo& source, const std::string& position) override {
    rdbkit_event event = event_at(RDBKIT_KEY, record.db, position);
    if (record.kind == rdb::Record::Kind::library) {
      const std::string name = rdb::library_name(record.key);
      event.kind = RDBKIT_LIBRARY;
      event.key = bytes_of(name);
      arguments_ = {bytes_of(record.key)};
      return send_with_arguments(event);
    }
    event.key = bytes_of(record.key);
    event.type = name_of(record.type).data();
    event.expire_at_ms = record.expires() ? std::max<std::int64_t>(record.expire_at_ms, 1) : 0;
    // Only the last part of a value may move the position on.
    const std::string before = position_;
    items_.send_value(record, source, settings_.as_payloads, event, [&](rdbkit_event part) {
      if (part.is_last == 0) part.position = before.c_str();
      send(part);
    });
  }

  void command(std::uint64_t db, const resp::Command& command, const std::string& position) override {
    arguments_.clear();
    for (std::size_t index = 0; index < command.size(); ++index)
      arguments_.push_back(bytes_of(command.view(index)));
    send_with_arguments(event_at(RDBKIT_COMMAND, db, position));
  }

  void skip_to(const std::string& position) override {
    send(event_at(RDBKIT_POSITION, 0, position));
    flush();
  }

  void flush() override {
    if (!std::exchange(has_events_, false)) return;
    if (plugin_.flush != nullptr) check(plugin_.flush(state_));
    out_.flush();
    settings_.confirm(position_);
  }

  std::optional<std::string> stored_position() override {
    const char* const position = plugin_.position == nullptr ? nullptr : plugin_.position(state_);
    return position == nullptr ? std::nullopt : std::optional<std::string>(position);
  }

 private:
  static rdbkit_event event_at(rdbkit_event_kind kind, std::uint64_t db, const std::string& position) {
    return {kind, db, position.c_str(), bytes_of(""), "", 0, 1, 1, nullptr, 0, 1};
  }

  // No exception may cross the plug-in's frames.
  static void write(const rdbkit_host* host, const char* data, std::size_t size) noexcept {
    auto& sink = *static_cast<LibrarySink*>(host->context);
    try {
      if (!sink.write_failure_) sink.out_.append({data, size});
    } catch (...) {
      sink.write_failure_ = std::current_exception();
    }
  }

  void send_with_arguments(rdbkit_event event) {
    event.items = arguments_.data();
    event.item_count = arguments_.size();
    send(event);
  }

  void send(const rdbkit_event& event) {
    check(plugin_.event(state_, &event));
    position_ = event.position;
    has_events_ = true;
  }

  void check(const char* failure) const {
    if (write_failure_) std::rethrow_exception(write_failure_);
    if (failure != nullptr) fail(ErrorKind::unsupported, "the plug-in {} failed: {}", path_, failure);
  }

  std::string path_;
  SinkSettings settings_;
  const rdbkit_plugin& plugin_;
  rdbkit_host host_ = {settings_.config ? settings_.config->c_str() : nullptr, write, this};
  void* state_ = nullptr;
  Outlet out_{limits::kBatchBytes, [this](PaddedView bytes) { settings_.out.write(bytes); }};
  std::exception_ptr write_failure_;
  Items items_;
  std::vector<rdbkit_bytes> arguments_;
  std::string position_;
  bool has_events_ = false;
};

}  // namespace

std::unique_ptr<Sink> open_library(const std::string& path, SinkSettings settings) {
  auto sink = std::make_unique<LibrarySink>(path, std::move(settings));
  sink->open();
  return sink;
}

}  // namespace rdbkit::plugin
