#include <fmt/format.h>
#include <unistd.h>

#include <array>

#include "attempt.h"
#include "metrics.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "rdbkit/command/name_collisions.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/format/format.h"
#include "rdbkit/plugin/plugin_format.h"
#include "rdbkit/plugin/sink.h"
#include "rdbkit/resp/writer.h"
#include "source_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;
using Effect = format::Format::Effect;
using SinkKind = io::ByteSink::Kind;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"format", 'f', Takes::value, "FORMAT", "one of the formats below, or a plug-in's name or path", true},
      {"source", 's', Takes::list, "SOURCE",
       "dumps (plain, gzip or zstd), folders of them, AOFs, servers' URIs, or - for stdin", true},
      {"out", 'o', Takes::value, "FILE", "default: stdout. A name that ends in .gz or .zst is compressed",
       true},
      {"escape", 'e', Takes::value, "raw|redis|json",
       "how strings are spelled; default: json in JSON, else raw", true},
      {"bytes", 'b', Takes::value, "SIZE", "mem, prefix, html: list only what has at least this size", true},
      {"largest", 'l', Takes::value, "N", "mem, prefix, html: list only the N largest", true},
      {"separator", 0, Takes::list, "TEXT", "prefix, html: what divides a name into parts; default: a colon"},
      {"depth", 0, Takes::value, "N", "prefix, html: how many parts make a prefix, up to 8; default: 4"},
      {"malloc-quantum", 0, Takes::value, "8|16",
       "mem, prefix, html: the allocator's smallest step; default: 8. Debian's Redis has 16"},
      {"replace", 'r', Takes::nothing, "", "dump, resp: replace the keys and libraries that exist", true},
  });
  std::string epilogue = "Formats:\n";
  std::vector<std::string_view> names;
  for (const format::Format& format : format::formats()) {
    epilogue += fmt::format("  {:8}{}\n", format.name, format.summary);
    names.push_back(format.name);
  }
  epilogue +=
      "\nExamples:\n"
      "  rct -f json -s dump.rdb -o dump.json\n"
      "  rct -f mem -s dump.rdb -l 20\n"
      "  rct -f html -s redis://db:6379 -o memory.html\n"
      "  rct -f dump -s dump.rdb -k 'user:.*' | redis-cli --pipe\n";
  return {.tool = "rct",
          .summary = "convert and analyse Redis and Valkey dumps",
          .synopsis = "rct -f FORMAT -s SOURCE... [-o FILE] [OPTIONS]",
          .groups = {{"Options", kOptions},
                     filter_options(),
                     conversion_options(),
                     source_options(),
                     session_options()},
          .epilogue = std::move(epilogue),
          .choices = {{"format", fmt::to_string(fmt::join(names, " "))}}};
}

// One of our own, or a plug-in.
struct ChosenFormat {
  Effect effect;
  std::function<std::unique_ptr<flow::Output>(const format::Context&)> open;
};

ChosenFormat chosen_format(const Arguments& arguments) {
  const std::string name = arguments.required("format");
  if (const format::Format* format = format::find_format(name)) return {format->effect, format->open};
  if (const auto path = plugin::find_plugin(name))
    return {Effect::none, std::bind_front(plugin::open_format, *path)};
  std::vector<std::string_view> names;
  for (const format::Format& format : format::formats()) names.push_back(format.name);
  fail_value("format", name, fmt::format("one of {}, or a plug-in", fmt::join(names, ", ")));
}

std::optional<format::Escape> chosen_escape(const Arguments& arguments) {
  if (!arguments.has("escape")) return std::nullopt;
  return static_cast<format::Escape>(arguments.choice("escape", {"raw", "redis", "json"}));
}

void read_memory_options(const Arguments& arguments, format::Settings& settings) {
  constexpr std::size_t kMaxDepth = 8;
  constexpr std::size_t kMaxSeparatorBytes = 16;
  settings.malloc_quantum = arguments.number("malloc-quantum").value_or(settings.malloc_quantum);
  if (settings.malloc_quantum != 8 && settings.malloc_quantum != 16)
    fail_value("malloc-quantum", arguments.required("malloc-quantum"), "8 or 16");
  settings.depth = arguments.number("depth").value_or(settings.depth);
  if (settings.depth == 0 || settings.depth > kMaxDepth)
    fail_value("depth", arguments.required("depth"), "from 1 to 8");
  const std::span<const std::string> separators = arguments.values("separator");
  if (!separators.empty()) settings.separators.assign_range(separators);
  for (const std::string& separator : separators) {
    if (separator.empty() || separator.size() > kMaxSeparatorBytes || separator.contains('*'))
      fail_value("separator", separator, "1 to 16 bytes without a *, which stands for ids");
  }
}

format::Settings format_settings(const Session& session) {
  const Arguments& arguments = session.arguments();
  const Conf& conf = session.conf();
  format::Settings settings = {
      .escape = chosen_escape(arguments),
      .delimiter = conf.character("delimiter", ','),
      .quote = conf.character("quote", '"'),
      .with_meta = conf.flag("export_meta", true),
      .tables_as_jsonl = conf.choice("export_file_format", {"csv", "jsonl"}) == "jsonl",
      .with_units = conf.flag("export_unit", true),
      .with_dates = conf.flag("export_format_date", true),
      .min_bytes = arguments.size("bytes").value_or(0),
      .largest = arguments.number("largest"),
      .replace = arguments.has("replace"),
      .batch_size = static_cast<std::size_t>(conf.number("batch_size", 128, 1)),
      .target = target_choice(arguments, conf),
      .allow_loss = arguments.has("allow-loss"),
      .now_ms = session.now_ms(),
  };
  read_memory_options(arguments, settings);
  if (settings.delimiter == settings.quote) {
    conf.reject(conf.text("quote") ? "quote" : "delimiter",
                "usable: the delimiter and the quote must differ");
  }
  return settings;
}

// The base's duplicates are found without this, but an AOF's commands name keys too.
void refuse_name_collisions(Attempt& attempt, const filter::Rules& rules, std::string_view advice) {
  const flow::Passes source = {[&] { return attempt.inputs().read_repeatable(); }, nullptr, attempt.drive()};
  bool has_commands = false;
  flow::EachRecord finder(
      [&](const flow::Batch& /*batch*/, const rdb::Record& record, flow::Tally& /*tally*/) {
        has_commands = has_commands || record.kind == rdb::Record::Kind::command;
      });
  source.run("checking", finder);
  if (!has_commands) return;
  command::CommandPlanner planner(filter::KeyScope(rules), {}, {}, attempt.spool());
  resolve_name_collisions(source, planner, flow::OnDuplicate::fail, advice, attempt.spool());
}

class Conversion {
 public:
  explicit Conversion(Session& session)
      : session_(session),
        arguments_(session.arguments()),
        out_path_(arguments_.value("out").value_or("-")) {}

  void run() {
    const ChosenFormat format = chosen_format(arguments_);
    static_cast<void>(arguments_.required("source"));
    format::Settings settings = format_settings(session_);
    settings.rules = filter_rules(arguments_, session_.now_ms());
    const auto selector = filter::make_selector(settings.rules);
    for (const std::string_view option : {"bytes", "largest"}) {
      if (arguments_.has(option) && format.effect != Effect::posts_metrics && format.effect != Effect::weighs)
        session_.warn(fmt::format("--{} has an effect only on mem, prefix and html", option));
    }

    const auto reporter =
        format.effect == Effect::posts_metrics ? report_metrics(session_, Measurements::memory) : nullptr;
    const Attempt::Plan plan = {
        origins_of(arguments_.values("source"), session_),
        {.needs_libraries = format.effect == Effect::writes_commands && !settings.allow_loss}};
    Attempt::repeat(session_, plan,
                    [&](Attempt& attempt) { write(attempt, format, settings, selector.get()); });
  }

  // A reader of commands cannot see our exit code, so it gets a command that fails.
  void mark_failure(const Error& error) {
    const format::Format* format = format::find_format(arguments_.value("format").value_or(""));
    if (format == nullptr || format->effect != Effect::writes_commands ||
        (out_path_ == "-" && ::isatty(STDOUT_FILENO) != 0))
      return;
    if (!sink_) sink_ = io::open_sink(out_path_);
    if (sink_->kind() == SinkKind::atomic) return;
    sink_->write(resp::failure_command(error.what()).view());
    sink_->commit();
  }

 private:
  void write(Attempt& attempt, const ChosenFormat& format, format::Settings settings,
             const flow::Selector* selector) {
    const bool renames = settings.rules.renames();
    source::Inputs& inputs = attempt.inputs();
    for (const source::Input& input : inputs.list()) session_.protect(input.path.value_or(""), "out");
    if (!sink_ || sink_->kind() == SinkKind::atomic) sink_ = session_.open_output(out_path_);
    attempt.connect(sink_->kind());
    if (format.effect == Effect::writes_commands && !settings.replace && (inputs.may_overlap() || renames)) {
      // A server would add the second value of one name to the first.
      constexpr std::string_view kAdvice = "with -r, the last one stays";
      source::DuplicateFinder duplicates(flow::OnDuplicate::fail, attempt.spool(), kAdvice);
      attempt.find_duplicates(selector, duplicates);
      if (renames) refuse_name_collisions(attempt, settings.rules, "change the renames, or leave one out");
    }
    // What has gone into a pipe cannot be taken back, so whatever can be read twice is checked beforehand.
    if (format.effect == Effect::writes_commands && sink_->kind() == SinkKind::pipe)
      attempt.verify(*inputs.read_repeatable());

    const auto source = inputs.read();
    constexpr std::uint64_t kAssumedPipeBytes = 10'000'000'000;
    settings.expiry =
        command::ExpiryPolicy::for_replay(settings.now_ms, source->total_bytes().value_or(kAssumedPipeBytes));
    // An attempt that fails must not be counted.
    metrics::Board figures;
    const format::Context context = {settings, *sink_, attempt.spool(),
                                     [&](std::string text) { session_.warn(std::move(text)); },
                                     session_.board() != nullptr ? &figures : nullptr};
    attempt.transfer(*source, selector, *format.open(context));
    // The prompt would follow the last bracket.
    if (out_path_ == "-" && ::isatty(STDOUT_FILENO) != 0 &&
        lower_case(arguments_.required("format")).starts_with("json"))
      sink_->write("\n");
    sink_->commit();
    for (const auto& [series, reading] : figures.read())
      session_.board()->set(series.first, series.second, reading.value);
  }

  Session& session_;
  const Arguments& arguments_;
  std::string out_path_;
  std::unique_ptr<io::ByteSink> sink_;
};

}  // namespace

int run_rct(std::span<const char* const> words) {
  Session session(usage(), words);
  Conversion conversion(session);
  return session.run([&] { conversion.run(); }, [&](const Error& error) { conversion.mark_failure(error); });
}

}  // namespace rdbkit::cli
