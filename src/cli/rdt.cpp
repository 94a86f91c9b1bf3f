#include <unistd.h>

#include <array>
#include <filesystem>

#include "attempt.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/cli/shared_options.h"
#include "rdbkit/cli/tools.h"
#include "rdbkit/cluster/survey.h"
#include "rdbkit/format/rdb_output.h"
#include "rdbkit/io/file.h"
#include "rdbkit/net/locate.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/source/duplicates.h"
#include "source_options.h"
#include "target_options.h"

namespace rdbkit::cli {
namespace {

using Takes = Option::Takes;
using Mode = format::RdbSettings::Mode;

// Redis recommends no more nodes than this, and each has a file open.
constexpr std::uint64_t kMaxShards = 1000;

Usage usage() {
  static constexpr auto kOptions = std::to_array<Option>({
      {"backup", 'b', Takes::list, "SOURCE", "copy a server, a cluster or a dump into one file", true},
      {"merge", 'm', Takes::list, "SOURCE", "join dumps, or a folder of them, into one file", true},
      {"split", 's', Takes::list, "SOURCE", "divide into a file for each shard of a cluster", true},
      {"out", 'o', Takes::value, "PATH",
       "the file (.gz and .zst are compressed; - is stdout), or a split's folder", true},
      {"config", 'c', Takes::value, "NODES", "split by this nodes.conf, or by the URI of a live cluster",
       true},
      {"shards", 0, Takes::value, "N", "split into N equal ranges of slots", true},
      {"goal", 'g', Takes::value, "DB", "put every key in this database", true},
      {"on-duplicate", 0, Takes::value, "fail|first|last",
       "which to keep of two keys or libraries of one name; default: fail", true},
      {"min-keys", 0, Takes::value, "N",
       "fail, and keep the old output, if there are fewer keys; default for -b: 1 if the source has keys",
       true},
  });
  return {
      "rdt",
      "back up, split and merge Redis and Valkey data",
      "rdt {-b|-m|-s} SOURCE... -o PATH [OPTIONS]",
      {{"Options", kOptions}, filter_options(), conversion_options(), source_options(), session_options()},
      "Examples:\n"
      "  rdt -b redis://db.example.com -o backup.rdb --min-keys 1000\n"
      "  rdt -b dump.rdb -o old.rdb --for redis-6.2\n"
      "  rdt -m a.rdb b.rdb -o all.rdb\n"
      "  rdt -s dump.rdb -c nodes.conf -o shards/\n"};
}

std::string_view chosen_job(const Arguments& arguments) {
  std::vector<std::string_view> given = {"backup", "merge", "split"};
  std::erase_if(given, [&](std::string_view name) { return !arguments.has(name); });
  if (given.size() != 1) fail(ErrorKind::usage, "give exactly one of --backup, --merge and --split");
  const int layouts = (arguments.has("config") ? 1 : 0) + (arguments.has("shards") ? 1 : 0);
  if (given.front() == "split" && layouts != 1)
    fail(ErrorKind::usage, "--split (-s) needs either --config or --shards; a backup's source follows -b");
  if (given.front() != "split" && layouts != 0)
    fail(ErrorKind::usage, "--config and --shards belong to --split");
  return given.front();
}

filter::Rules chosen_rules(const Session& session) {
  filter::Rules rules = filter_rules(session.arguments(), session.now_ms());
  if (const auto goal = session.arguments().value("goal")) {
    if (session.arguments().has("map-db")) fail(ErrorKind::usage, "--goal and --map-db exclude each other");
    rules.other_dbs_to = parse_db("goal", *goal);
  }
  return rules;
}

// Returns nullopt if the user may not select the databases.
std::optional<std::uint64_t> probe_db_count(const net::Uri& uri, const Stop& stop) {
  net::DatabaseProbe probe;
  net::ask_any(uri.endpoints, [&](const net::Endpoint& endpoint) {
    net::Connection node(endpoint, uri.link, stop);
    probe = net::probe_databases(node);
  });
  return probe.is_restricted ? std::nullopt : std::optional(probe.dbs.size());
}

class Transfer {
 public:
  explicit Transfer(Session& session)
      : session_(session),
        arguments_(session.arguments()),
        job_(chosen_job(arguments_)),
        out_path_(arguments_.required("out")),
        policy_(duplicate_policy(arguments_)),
        min_keys_(arguments_.number("min-keys")),
        rules_(chosen_rules(session)),
        selector_(filter::make_selector(rules_)),
        named_target_(server_choice(arguments_)) {
    if (const auto count = arguments_.number("shards")) {
      if (*count == 0 || *count > kMaxShards) fail_value("shards", std::to_string(*count), "from 1 to 1000");
      shards_ = cluster::equal_shards(static_cast<unsigned>(*count));
      cluster_db_count_ = 1;
    } else if (const auto nodes = arguments_.value("config"); nodes && net::is_uri(*nodes)) {
      layout_uri_ = server_uri(*nodes, Side::target, session);
    } else if (nodes) {
      shards_ = cluster::shards_of(read_nodes_conf(*nodes), *nodes);
    }
  }

  void run() {
    const Attempt::Plan plan = {origins_of(arguments_.values(job_), session_),
                                {.needs_libraries = !arguments_.has("allow-loss")},
                                layout_uri_};
    Attempt::repeat(session_, plan, [&](Attempt& attempt) { write(attempt); });
  }

 private:
  void write(Attempt& attempt) {
    source::Inputs& inputs = attempt.inputs();
    open_files(attempt);
    attempt.connect(sinks_.front()->kind());

    source::DuplicateFinder duplicates(policy_, attempt.spool());
    if (inputs.may_overlap() || rules_.renames()) attempt.find_duplicates(selector_.get(), duplicates);
    attempt.transfer(*duplicates.without_duplicates(inputs.read()), selector_.get(),
                     *format::open_rdb(settings_for(inputs)));
    io::commit_together(sinks_, attempt.stop());
  }

  void open_files(const Attempt& attempt) {
    // A pipe is written only after the last link has done its work, and must not be closed before.
    if (sinks_.size() == 1 && job_ != "split" && sinks_.front()->kind() != io::ByteSink::Kind::atomic) return;
    sinks_.clear();
    if (job_ != "split") {
      if (out_path_ == "-" && ::isatty(STDOUT_FILENO) != 0)
        fail(ErrorKind::usage, "a dump is binary, and stdout is a terminal");
      sinks_.push_back(session_.open_output(out_path_, io::Durability::synced));
      return;
    }
    if (out_path_ == "-") fail(ErrorKind::usage, "a split needs a folder, not stdout");
    std::error_code problem;
    std::filesystem::create_directory(out_path_, problem);
    if (problem) fail(ErrorKind::io, "cannot make the folder {}: {}", out_path_, problem.message());
    if (layout_uri_) {
      shards_ = cluster::shards_of(cluster::fetch_nodes(*layout_uri_, attempt.stop()),
                                   layout_uri_->endpoints.front().name());
      cluster_db_count_ = probe_db_count(*layout_uri_, attempt.stop());
    }
    for (const cluster::Shard& shard : shards_) {
      sinks_.push_back(session_.open_output(std::filesystem::path(out_path_) / (shard.name + ".rdb"),
                                            io::Durability::synced));
    }
  }

  [[nodiscard]] format::RdbSettings settings_for(const source::Inputs& inputs) const {
    format::RdbSettings settings;
    settings.allow_loss = arguments_.has("allow-loss");
    if (min_keys_ || job_ == "backup") settings.min_keys = min_keys_;
    settings.cluster_db_count = cluster_db_count_;
    settings.on_duplicate = policy_;
    settings.now_ms = session_.now_ms();
    for (std::size_t index = 0; index < sinks_.size(); ++index) {
      settings.files.push_back({sinks_[index].get(), shards_.empty() ? SlotSet() : shards_[index].slots});
    }

    const bool has_several = inputs.list().size() > 1;
    if (named_target_) {
      settings.target = *named_target_;
    } else if (const auto newest = has_several ? inputs.newest_version() : std::nullopt) {
      // Before version 6 there is nothing to convert, so only the header differs from that of 6.
      if (auto dialect = rdb::Dialect::of_version(std::max(*newest, 6))) {
        dialect->version = *newest;
        settings.target = {*dialect, true};
      }
    }
    if (job_ != "backup") {
      settings.mode = job_ == "split" ? Mode::split : Mode::merge;
    } else if (!has_several && !selector_ && !named_target_) {
      settings.mode = Mode::copy;
    }
    return settings;
  }

  Session& session_;
  const Arguments& arguments_;
  std::string_view job_;
  std::string out_path_;
  flow::OnDuplicate policy_;
  std::optional<std::uint64_t> min_keys_;
  filter::Rules rules_;
  std::unique_ptr<flow::Selector> selector_;
  std::optional<rdb::TargetChoice> named_target_;
  std::optional<net::Uri> layout_uri_;
  std::optional<std::uint64_t> cluster_db_count_;
  std::vector<cluster::Shard> shards_;
  std::vector<std::unique_ptr<io::ByteSink>> sinks_;
};

}  // namespace

int run_rdt(std::span<const char* const> words) {
  Session session(usage(), words);
  return session.run([&] { Transfer(session).run(); });
}

}  // namespace rdbkit::cli
