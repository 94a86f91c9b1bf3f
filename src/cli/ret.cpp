#include <array>

#include "attempt.h"
#include "rdbkit/base/first_failure.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "rdbkit/io/job_folder.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/plugin/delivery.h"
#include "rdbkit/plugin/stream_delivery.h"
#include "rdbkit/sync/sync.h"
#include "served_metrics.h"
#include "source_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;
using plugin::Position;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"source", 's', Takes::list, "SOURCE",
       "a server's URI, whose stream is followed; or dumps, AOFs, or - for stdin", true},
      {"name", 'n', Takes::value, "SINK", "one of the sinks below, or a plug-in's name or path", true},
      {"config", 'c', Takes::value, "FILE", "handed to the sink; for exec, the command to run", true},
      {"parser", 'p', Takes::value, "default|dump", "values as their elements, or as what DUMP returns",
       true},
      {"from", 0, Takes::value, "POSITION", "start after the event that had this position", true},
      {"checkpoint", 0, Takes::value, "FILE",
       "keep the position that the sink has confirmed here, and resume from it", true},
  });
  return {.tool = "ret",
          .summary = "feed the keys and the writes of Redis or Valkey to a sink",
          .synopsis = "ret -s SOURCE... -n SINK [OPTIONS] [-- PROGRAM [ARGUMENT...]]",
          .groups = {{"Options", kOptions},
                     filter_options(),
                     source_options(),
                     metrics_options(),
                     session_options()},
          .epilogue =
              "Sinks:\n"
              "  example  counts the events\n"
              "  jsonl    writes a line of JSON for each to stdout\n"
              "  exec     feeds those lines to a program, which confirms a position by echoing it\n"
              "\nExamples:\n"
              "  ret -s redis://db:6379 -n jsonl -k 'order:.*'\n"
              "  ret -s redis://db:6379 -n exec --checkpoint orders.position -- python3 index.py\n",
          .takes_trailing_words = true};
}

class Export {
 public:
  explicit Export(Session& session)
      : session_(session),
        arguments_(session.arguments()),
        rules_(filter_rules(arguments_, session.now_ms())) {}

  void run() {
    static_cast<void>(arguments_.required("source"));
    static_cast<void>(filter::make_selector(rules_));
    const std::string name = arguments_.required("name");
    if (const auto from = arguments_.value("from"); from && !Position::parse(*from))
      fail_value("from", *from, "a position that an event has had");
    if (name == "jsonl" && arguments_.has("checkpoint"))
      fail(ErrorKind::usage,
           "a pipe confirms nothing, so jsonl takes no --checkpoint; use the sink exec, or --from");
    if (name != "exec" && !arguments_.operands().empty())
      fail(ErrorKind::usage, "only the sink exec takes a program");
    const auto exporter = serve_metrics(session_);
    const auto file = arguments_.has("checkpoint")
                          ? std::make_unique<plugin::CheckpointFile>(arguments_.required("checkpoint"),
                                                                     sync::hash_rules(rules_, ""))
                          : nullptr;
    plugin::Confirmations confirmations(file.get());
    const auto out = session_.open_output("-");
    try {
      const auto sink =
          plugin::open_sink(name,
                            {*out,
                             arguments_.value("config"),
                             {arguments_.operands().begin(), arguments_.operands().end()},
                             arguments_.choice("parser", {"default", "dump"}) == 1,
                             [&](const std::string& position) { confirmations.confirm(position); }},
                            session_.stop());
      if (!sink)
        fail_value("name", name, "example, jsonl, exec, or a plug-in that is installed or has a path");
      std::optional<std::string> from = sink->stored_position();
      if (!from && file) from = file->found();
      if (!from) from = arguments_.value("from");
      if (from && sink->confirms()) confirmations.confirm(*from);
      deliver(*sink, confirmations, Position::parse(from.value_or("")));
    } catch (const Error&) {
      confirmations.save();
      throw;
    }
    confirmations.save();
  }

 private:
  void deliver(plugin::Sink& sink, plugin::Confirmations& confirmations,
               const std::optional<Position>& from) {
    const std::vector<source::Origin> origins = origins_of(arguments_.values("source"), session_);
    const auto is_live = [](const source::Origin& origin) {
      return std::holds_alternative<net::Uri>(origin);
    };
    const bool has_stream = std::ranges::any_of(origins, [&](const source::Origin& origin) {
      return is_live(origin) && !std::get<net::Uri>(origin).link.scans;
    });
    if (has_stream && origins.size() > 1)
      fail(ErrorKind::usage, "a server whose stream is followed must be the only source");
    if (has_stream) session_.bound_spool();

    Attempt::repeat(session_, {has_stream ? std::vector<source::Origin>() : origins}, [&](Attempt& attempt) {
      plugin::Delivery delivery(sink, confirmations, rules_, attempt.drive(), attempt.spool(),
                                session_.tally());
      if (has_stream)
        return follow(std::get<net::Uri>(origins.front()), from, delivery, confirmations, attempt);
      attempt.connect(io::ByteSink::Kind::pipe);
      attempt.allow_repeat(false);
      attempt.verify(*attempt.inputs().read_repeatable());
      delivery.deliver_all(*attempt.inputs().read(), std::ranges::none_of(origins, is_live),
                           from.value_or(Position()));
      attempt.conclude();
    });
  }

  void follow(const net::Uri& uri, std::optional<Position> from, plugin::Delivery& delivery,
              plugin::Confirmations& confirmations, Attempt& attempt) {
    Stop stop(&attempt.stop());
    FirstFailure failure(stop);
    source::FeedSettings settings = feed_settings(uri.link, session_.conf());
    // Another job with the same name would only cost this one the files, which are found by replication id.
    const std::string job_name =
        fmt::format("{} {} {} {}", uri.endpoints.front().name(), arguments_.required("name"),
                    arguments_.value("config").value_or(""), arguments_.value("checkpoint").value_or(""));
    settings.log_path =
        fmt::format("{}/ret-{}", io::job_folder(session_.spool_folder()), sync::hash_rules(rules_, job_name));
    settings.warn = [&](const std::string& text) { session_.warn_now(text); };
    settings.on_failure = [&](std::exception_ptr error) { failure.set(std::move(error)); };
    const source::Environment environment = {attempt.spool(), stop, attempt.environment().on_waiting};
    if (const auto start = source::start_in(uri.link); start && !from) from = Position{{*start}};
    try {
      failure.guard([&] {
        std::vector<source::Shard> shards;
        net::retry(uri.link, stop, [&] { shards = source::find_shards(uri, stop, settings.warn); });
        std::optional<source::Feeds> feeds;
        Position position = from.value_or(Position());
        if (!position.is_start() && position.streams.size() != shards.size())
          fail(ErrorKind::no_resume, "the position to resume from belongs to another source");
        if (position.is_start()) {
          net::retry(uri.link, stop, [&] {
            feeds.emplace(
                shards, settings,
                [&](std::size_t /*shard*/) { return attempt.spool().create(io::Spool::Use::lasting); },
                environment);
          });
        }
        source::Feeds& started =
            feeds ? *feeds : feeds.emplace(shards, settings, position.streams, environment);
        if (position.is_start()) {
          source::Inputs snapshots(started.take_snapshots(), environment);
          attempt.verify(*snapshots.read());
          position = delivery.deliver_snapshot(*snapshots.read(), started, !uri.link.discards_snapshot);
        }
        plugin::StreamDelivery(delivery, confirmations, started, environment)
            .run(position, [&](std::uint64_t lag_bytes) { attempt.show_stream(lag_bytes); });
      });
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::no_resume)
        throw error.with_advice(
            "; to begin again with a snapshot, delete the checkpoint file and give no position");
      if (error.kind() == ErrorKind::interrupted) delivery.close();
      throw;
    }
  }

  Session& session_;
  const Arguments& arguments_;
  filter::Rules rules_;
};

}  // namespace

int run_ret(std::span<const char* const> words) {
  Session session(usage(), words);
  return session.run([&] { Export(session).run(); });
}

}  // namespace rdbkit::cli
