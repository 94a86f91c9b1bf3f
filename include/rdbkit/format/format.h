#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/command/expiry_policy.h"
#include "rdbkit/filter/key_filter.h"
#include "rdbkit/flow/output.h"
#include "rdbkit/io/byte_sink.h"
#include "rdbkit/io/spool.h"
#include "rdbkit/metrics/board.h"
#include "rdbkit/rdb/dialect.h"

namespace rdbkit::format {

/// How keys and values are spelled in a text format.
enum class Escape : std::uint8_t { raw, redis, json };

struct Settings {
  /// Unset for each format's default.
  std::optional<Escape> escape;
  char delimiter = ',';
  char quote = '"';

  /// json, jsonl: whether to give database, type and expiry.
  bool with_meta = true;
  /// mem, prefix, count: JSON lines in place of CSV.
  bool tables_as_jsonl = false;
  /// mem, prefix, html
  bool with_units = true;
  bool with_dates = true;
  std::uint64_t min_bytes = 0;
  std::optional<std::uint64_t> largest;
  std::uint64_t malloc_quantum = 8;
  /// prefix, html: what divides a name into parts, and how many of those count.
  std::vector<std::string> separators = {":"};
  std::size_t depth = 4;

  /// dump, resp
  bool replace = false;
  std::size_t batch_size = 128;

  rdb::TargetChoice target;
  bool allow_loss = false;
  std::int64_t now_ms = 0;
  /// dump, resp: for an AOF's commands, which bypass the selector.
  filter::Rules rules{};
  command::ExpiryPolicy expiry{};
};

/// What an output works with. All of it must outlive the output.
struct Context {
  const Settings& settings;
  io::ByteSink& sink;
  io::Spool& spool;
  /// Tells the user something once the job is over.
  std::function<void(std::string)> warn = [](const std::string& /*text*/) {};
  metrics::Board* board = nullptr;
};

struct Format {
  enum class Effect : std::uint8_t {
    none,
    writes_commands,  ///< a server may act on the output as it appears
    weighs,           ///< it lists keys by their memory
    posts_metrics,    ///< it does that, and has figures for the board
  };

  std::string_view name;
  std::string_view summary;
  std::unique_ptr<flow::Output> (*open)(const Context& context);
  Effect effect = Effect::none;
};

[[nodiscard]] std::span<const Format> formats();
/// nullptr if there is none of that name, in any letter case.
[[nodiscard]] const Format* find_format(std::string_view name);

}  // namespace rdbkit::format
