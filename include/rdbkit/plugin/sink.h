#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/rdb/record.h"
#include "rdbkit/resp/command.h"

namespace rdbkit::plugin {

/// Takes events, one at a time and in order. Each comes with the position from which to resume once it has
/// taken effect. A sink that fails throws an Error, and has confirmed nothing from that event on.
class Sink {
 public:
  enum class Mark : std::uint8_t { snapshot_start, snapshot_end };

  virtual ~Sink() = default;

  virtual void mark(Mark mark, const std::string& position) = 0;
  /// A key or a function library.
  virtual void record(const rdb::Record& record, const rdb::DumpInfo& source,
                      const std::string& position) = 0;
  virtual void command(std::uint64_t db, const resp::Command& command, const std::string& position) = 0;
  /// The stream has moved on without events, and all before has been confirmed.
  virtual void skip_to(const std::string& /*position*/) {}
  /// Comes between transactions, when the stream is idle and now and then while it is not.
  virtual void flush() = 0;
  /// After the last event of a source that ends.
  virtual void finish() { flush(); }

  /// Whether it ever confirms a position.
  [[nodiscard]] virtual bool confirms() const { return true; }
  /// Where a sink that keeps its own position wants to resume.
  [[nodiscard]] virtual std::optional<std::string> stored_position() { return std::nullopt; }
};

struct SinkSettings {
  /// Must outlive the sink.
  io::ByteSink& out;
  std::optional<std::string> config{};
  /// For `exec`: the program and its arguments.
  std::vector<std::string> program{};
  /// Whether values come as what DUMP returns.
  bool as_payloads = false;
  /// Told of each position that has taken effect for good, from any one thread. It may throw.
  std::function<void(const std::string&)> confirm = [](const std::string& /*position*/) {};
};

/// A built-in sink, or a plug-in by its name or path; nullptr if there is none of that name.
/// `stop` must outlive it.
[[nodiscard]] std::unique_ptr<Sink> open_sink(const std::string& name, SinkSettings settings,
                                              const Stop& stop);

/// Where a plug-in is: a name with a `/` or that ends in `.so` is a path, and any other is looked for in
/// `../lib/rdbkit` from the program. nullopt if there is no such file.
[[nodiscard]] std::optional<std::string> find_plugin(const std::string& name);

}  // namespace rdbkit::plugin
