#include "scan.h"

#include <deque>
#include <memory>

#include "big_key.h"
#include "key_fetcher.h"
#include "pages.h"
#include "psync.h"
#include "rdbkit/base/clock.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/net/probes.h"
#include "rdbkit/rdb/writer.h"
#include "unique_list.h"

namespace rdbkit::source {
namespace {

using resp::Reply;

// The server answers nobody else while it runs a DUMP.
constexpr std::uint64_t kBigKeyBytes = 2 * limits::kMiB;
// The server holds the replies of one pipeline until we have read them.
constexpr std::uint64_t kPipelineBytes = 2 * limits::kMiB;
constexpr int kVersionWithoutKeys = 9;

int version_of(std::string_view payload) {
  return load_le<std::uint16_t>(payload.data() + payload.size() - kPayloadFooterBytes);
}

class Scanner {
 public:
  Scanner(const ScanJob& job, const io::SpooledPipe::Write& write)
      : job_(job), server_(job.server), writer_(write, limits::kBatchBytes) {}

  void run() {
    // Both may be refused: one lets a cluster's replica answer, and one spares the keys' LRU times.
    server_.call({"READONLY"});
    server_.call({"CLIENT", "NO-TOUCH", "ON"});
    learn_state();

    if (job_.choice.only_deadlines && !job_.choice.with_hashes) {
      begin(kVersionWithoutKeys);
    } else if (!job_.choice.db) {
      copy_libraries();
    }
    for (const std::uint64_t db : databases()) copy_database(db);
    if (job_.choice.only_deadlines) check_none_hidden();
    if (!dialect_) begin(kVersionWithoutKeys);
    writer_.end();
  }

 private:
  struct Batch {
    explicit Batch(std::vector<std::string> names) : keys(std::move(names)) {}

    std::vector<std::string> keys;
    std::vector<std::uint64_t> sizes;
  };

  // INFO answers while a server loads, but lists only the databases that it has got to.
  void learn_state() {
    const Reply ready = call_when_ready(server_, {"DBSIZE"}, job_.link, job_.stop);
    if (net::is_passing(ready)) server_.fail_reply("DBSIZE", ready);
    if (const Reply info = server_.call({"INFO"}); info.kind == Reply::Kind::bulk) info_ = info.text;
    if (net::info_number(info_, "loading") != 0)
      fail(ErrorKind::link, "{} is loading its data", server_.name());
    tables_ = net::keyspace_in(info_);

    if (net::info_field(info_, "master_link_status") != "down") return;
    if (tables_.empty())
      fail(ErrorKind::link, "{} is a replica that has nothing from its master yet", server_.name());
    job_.warnings.push_back(
        fmt::format("{} is a replica that has lost its master, so its keys may be stale", server_.name()));
  }

  // A replica, or a master whose clients are paused, hides a key that is due but does not delete it.
  void check_none_hidden() {
    const auto expiring_in = [](std::string_view info) {
      std::uint64_t count = 0;
      for (const auto& [db, sizes] : net::keyspace_in(info)) count += sizes.expiring_keys;
      return count;
    };
    if (std::min(expiring_in(info_), expiring_in(server_.call({"INFO", "keyspace"}).text)) >
        deadlines_seen_) {
      fail(ErrorKind::refused, "{} hides keys that are due", server_.name());
    }
  }

  void begin(int version) {
    dialect_ = rdb::Dialect::of_version(version);
    if (!dialect_) fail(ErrorKind::unsupported, "its payloads have the unknown RDB version {}", version);
    writer_.begin(dialect_->family, version);
    if (!dialect_->has_aux_fields()) return;
    const std::string product = net::info_field(info_, "valkey_version").empty() ? "redis" : "valkey";
    if (const std::string_view release = net::info_field(info_, product + "_version"); !release.empty())
      rdb::write_aux(writer_.out(), product + "-ver", release);
    rdb::write_aux(writer_.out(), "ctime", std::to_string((unix_time_ms() + job_.clock_lead_ms) / 1000));
  }

  void copy_libraries() {
    const Reply reply = call_when_ready(server_, {"FUNCTION", "DUMP"}, job_.link, job_.stop);
    if (net::is_passing(reply)) server_.fail_reply("FUNCTION DUMP", reply);
    if (reply.kind != Reply::Kind::bulk || reply.text.size() < kPayloadFooterBytes)
      return miss_libraries(reply);
    begin(version_of(reply.text));
    writer_.out().append(std::string_view(reply.text).substr(0, reply.text.size() - kPayloadFooterBytes));
  }

  void miss_libraries(const Reply& reply) {
    const auto count = parse_number<std::uint64_t>(net::info_field(info_, "number_of_libraries"));
    // A server that does not know the command has no libraries.
    may_miss_libraries_ = !count && reply.is_error("NOPERM");
    if (count && *count > 0)
      report_missing_libraries(
          fmt::format("FUNCTION DUMP, so its function libraries ({}) are missing", *count));
  }

  void report_missing_libraries(const std::string& refused) {
    if (!job_.choice.needs_libraries) return warn(refused);
    fail(ErrorKind::loss, "it refuses {}; allow +function|dump, or go on without them with --allow-loss",
         refused);
  }

  std::vector<std::uint64_t> databases() {
    if (job_.choice.db) return {*job_.choice.db};
    if (info_.contains("# Keyspace")) {
      std::vector<std::uint64_t> dbs = {0};
      for (const auto& [db, sizes] : tables_) {
        if (db > 0) dbs.push_back(db);
      }
      return dbs;
    }
    if (job_.link.reads_only_db_zero && !job_.choice.keys) return {0};
    const net::DatabaseProbe probe = net::probe_databases(server_);
    if (probe.is_unbounded) fail(ErrorKind::unsupported, "it refuses INFO, and accepts SELECT of any number");
    if (probe.is_restricted && !job_.choice.keys) {
      fail(ErrorKind::refused,
           "it refuses INFO and SELECT, so keys outside database 0 would be missing; allow +select, or give "
           "-d 0");
    }
    return probe.dbs;
  }

  void copy_database(std::uint64_t db) {
    if (db != 0) server_.require({"SELECT", std::to_string(db)});
    unselected_db_ = db;
    std::vector<std::string> batch;
    const auto add = [&](std::string_view name) {
      batch.emplace_back(name);
      if (batch.size() >= job_.key_rate.step(job_.link.scan_step)) copy_keys(std::exchange(batch, {}));
    };
    if (job_.choice.keys) {
      job_.choice.keys(db, [&](std::string_view name) {
        if (job_.slots == nullptr || (*job_.slots)[slot_of(name)]) add(name);
      });
    } else if (job_.choice.only_deadlines) {
      scan(add, false);
    } else {
      // All names come first, because SCAN may return one twice and a dump must not hold it twice.
      UniqueList names(job_.spool, job_.sort_memory_bytes);
      scan([&](std::string_view name) { names.add(name); }, true);
      names.drain([&](std::string_view name, std::string_view /*value*/) { add(name); });
    }
    copy_keys(std::move(batch));
    finish_batches();
  }

  void scan(const std::function<void(std::string_view)>& handler, bool leaves_link_alone) {
    const std::string count = std::to_string(job_.link.scan_step);
    Pages pages = {{"SCAN"}, {"COUNT", count}, leaves_link_alone};
    pages.options.append_range(job_.choice.options);
    const auto result = for_each_page(server_, pages, [&](const std::vector<Reply>& names) {
      for (const Reply& name : names) handler(name.text);
    });
    if (!result) server_.fail_reply("SCAN", result.error());
  }

  void select_in_dump() {
    const auto db = std::exchange(unselected_db_, std::nullopt);
    if (!db) return;
    rdb::write_select(writer_.out(), *db);
    if (tables_.contains(*db) && dialect_ && dialect_->has_aux_fields())
      rdb::write_table_sizes(writer_.out(), tables_.at(*db));
  }

  // Leaves only the hashes in `keys`, if those are wanted whole.
  void copy_deadlines(std::vector<std::string>& keys) {
    for (const std::string& key : keys) {
      fetcher_->request_deadline(key);
      if (job_.choice.with_hashes) server_.send({"TYPE", key});
    }
    select_in_dump();
    std::erase_if(keys, [&](const std::string& key) {
      const std::int64_t deadline_ms = fetcher_->read_deadline(key).value_or(-1);
      if (deadline_ms >= 0) ++deadlines_seen_;
      if (job_.choice.with_hashes && server_.receive().text == "hash") return false;
      if (deadline_ms < 0) return true;
      rdb::write_expiry(writer_.out(), deadline_ms);
      rdb::write_empty_string_key(writer_.out(), key);
      return true;
    });
  }

  // A batch's sizes are asked for before the keys of the batch before it, so the server always has work.
  void copy_keys(std::vector<std::string> keys) {
    if (!fetcher_ && !keys.empty())
      fetcher_ = std::make_unique<KeyFetcher>(server_, keys.front(), KeyFetcher::Transactions::own,
                                              job_.clock_lead_ms);
    if (job_.choice.only_deadlines && dialect_) copy_deadlines(keys);
    if (keys.empty()) return;
    const auto batch = std::make_shared<Batch>(std::move(keys));
    if (tells_sizes_) request_sizes(batch);
    if (const auto earlier = std::exchange(waiting_, batch)) request_keys(earlier);
    if (job_.choice.only_deadlines) finish_batches();
  }

  void finish_batches() {
    if (const auto last = std::exchange(waiting_, nullptr)) request_keys(last);
    read_until([] { return false; });
  }

  void read_until(const std::function<bool()>& is_enough) {
    for (; !unread_.empty() && !is_enough(); unread_.pop_front()) unread_.front()();
  }

  void request_sizes(const std::shared_ptr<Batch>& batch) {
    for (const std::string& key : batch->keys) server_.send({"MEMORY", "USAGE", key});
    unread_.emplace_back([this, batch] {
      while (batch->sizes.size() < batch->keys.size()) {
        const Reply usage = server_.receive();
        tells_sizes_ = tells_sizes_ && !usage.is_error();
        batch->sizes.push_back(static_cast<std::uint64_t>(std::max<std::int64_t>(usage.number, 0)));
      }
    });
  }

  void request_keys(const std::shared_ptr<Batch>& batch) {
    const std::vector<std::string>& keys = batch->keys;
    read_until([&] { return !batch->sizes.empty() && tells_sizes_ && dialect_; });
    if (!tells_sizes_) batch->sizes = estimate_sizes(server_, keys);
    const std::vector<std::uint64_t>& sizes = batch->sizes;
    if (!dialect_) learn_version(keys, sizes);
    if (!dialect_) return;
    const rdb::Dialect& dialect = *dialect_;
    select_in_dump();

    for (std::size_t first = 0, end = 0; first < keys.size(); first = end) {
      const bool is_big = sizes[first] > kBigKeyBytes;
      read_until([&] { return !is_big && unread_bytes_ < kPipelineBytes; });
      end = first + 1;
      if (is_big && copy_in_pieces({job_, *fetcher_, dialect, keys[first], sizes[first]}, writer_.out()))
        continue;
      std::uint64_t bytes = sizes[first];
      while (end < keys.size() && bytes + sizes[end] <= kPipelineBytes / 4) bytes += sizes[end++];
      const auto run = std::span(keys).subspan(first, end - first);
      fetcher_->request(run);
      server_.flush();
      unread_bytes_ += bytes;
      unread_.emplace_back([this, batch, run, bytes, version = dialect.version] {
        fetcher_->copy(run, version, writer_.out());
        unread_bytes_ -= bytes;
      });
    }
    job_.key_rate.spend(keys.size(), job_.stop);
  }

  // The header comes first, and only a payload tells its version: take the smallest key that still exists.
  void learn_version(const std::vector<std::string>& keys, std::vector<std::uint64_t> sizes) {
    for (std::size_t left = keys.size(); left > 0 && !dialect_; --left) {
      const auto smallest = std::ranges::min_element(sizes);
      const std::string& key = keys[static_cast<std::size_t>(smallest - sizes.begin())];
      *smallest = UINT64_MAX;
      server_.send({"DUMP", key});
      const Reply payload = resp::read_reply_header(server_);
      fetcher_->check(payload, "DUMP", key);
      if (payload.number <= static_cast<std::int64_t>(kPayloadFooterBytes)) continue;
      server_.skip(static_cast<std::uint64_t>(payload.number) - kPayloadFooterBytes);
      begin(version_of({server_.take(kPayloadFooterBytes), kPayloadFooterBytes}));
      resp::read_bulk_end(server_);
    }
    if (dialect_ && dialect_->has_libraries() && may_miss_libraries_)
      report_missing_libraries("FUNCTION DUMP, so any function libraries are missing");
  }

  void warn(std::string_view refused) {
    job_.warnings.push_back(fmt::format("{} refuses {}", server_.name(), refused));
  }

  const ScanJob& job_;
  net::Connection& server_;
  rdb::DumpWriter writer_;
  std::string info_;
  std::map<std::uint64_t, rdb::TableSizes> tables_;
  std::optional<rdb::Dialect> dialect_;
  std::unique_ptr<KeyFetcher> fetcher_;
  std::optional<std::uint64_t> unselected_db_;
  std::shared_ptr<Batch> waiting_;
  /// Each reads the replies to one run of requests.
  std::deque<std::function<void()>> unread_;
  std::uint64_t unread_bytes_ = 0;
  std::uint64_t deadlines_seen_ = 0;
  bool tells_sizes_ = true;
  bool may_miss_libraries_ = false;
};

}  // namespace

void scan_into_dump(const ScanJob& job, const io::SpooledPipe::Write& write) { Scanner(job, write).run(); }

}  // namespace rdbkit::source
