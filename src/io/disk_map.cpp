#include "rdbkit/io/disk_map.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"

namespace rdbkit::io {

class DiskMap::Database {
 public:
  enum class Query : std::uint8_t { find, insert, update, erase, clear, page };
  /// Called for each result row. Returns whether to read the next one.
  using RowHandler = std::function<bool(std::string_view key, std::string_view value)>;

  Database(const Spool& spool, std::size_t cache_bytes)
      : name_(fmt::format("a temporary file in {} (--spool-dir, --spool-max)", spool.directory())) {
    constexpr std::uint64_t kPageBytes = 4096;
    std::string path = spool.directory() + "/rdbkit-XXXXXX";
    const File file(::mkostemp(path.data(), O_CLOEXEC), name_);
    if (file.descriptor() < 0) fail_system("create", name_);
    sqlite3* handle = nullptr;
    const int code =
        sqlite3_open_v2(path.c_str(), &handle, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
    handle_.reset(handle);
    ::unlink(path.c_str());
    check(code);
    // The transaction stays open, so that pages are written only when the cache is full.
    const std::string setup = fmt::format(
        "PRAGMA journal_mode=OFF; PRAGMA synchronous=OFF; PRAGMA cache_size=-{}; PRAGMA max_page_count={};"
        "BEGIN; CREATE TABLE map(key BLOB PRIMARY KEY, value BLOB) WITHOUT ROWID",
        cache_bytes / limits::kKiB, std::clamp<std::uint64_t>(spool.max_bytes() / kPageBytes, 16, INT32_MAX));
    check(sqlite3_exec(handle, setup.c_str(), nullptr, nullptr, nullptr));
    for (const char* text :
         {"SELECT key, value FROM map WHERE key = ?1", "INSERT OR IGNORE INTO map VALUES(?1, ?2)",
          "UPDATE map SET value = ?2 WHERE key = ?1", "DELETE FROM map WHERE key = ?1", "DELETE FROM map",
          "SELECT key, value FROM map WHERE key > ?1 ORDER BY key"}) {
      sqlite3_stmt* statement = nullptr;
      check(sqlite3_prepare_v2(handle, text, -1, &statement, nullptr));
      statements_.emplace_back(statement, sqlite3_finalize);
    }
  }

  /// Returns whether a row has changed.
  bool run(Query query, std::initializer_list<std::string_view> parameters, const RowHandler& on_row = {}) {
    sqlite3_stmt* const statement = statements_[std::to_underlying(query)].get();
    for (int index = 0; const std::string_view bytes : parameters) {
      // A null pointer would bind NULL.
      check(
          sqlite3_bind_blob64(statement, ++index, bytes.empty() ? "" : bytes.data(), bytes.size(), nullptr));
    }
    const auto get_column = [&](int index) {
      const auto* const bytes = static_cast<const char*>(sqlite3_column_blob(statement, index));
      return std::string_view(bytes, static_cast<std::size_t>(sqlite3_column_bytes(statement, index)));
    };
    while (sqlite3_step(statement) == SQLITE_ROW && on_row(get_column(0), get_column(1))) {
    }
    check(sqlite3_reset(statement));
    return sqlite3_changes(handle_.get()) > 0;
  }

 private:
  void check(int code) const {
    if (code != SQLITE_OK) fail(ErrorKind::io, "cannot write {}: {}", name_, sqlite3_errstr(code));
  }

  std::string name_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> handle_{nullptr, sqlite3_close};
  std::vector<std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)>> statements_;
};

DiskMap::DiskMap(Spool& spool, std::size_t cache_bytes) : spool_(spool), cache_bytes_(cache_bytes) {}

DiskMap::~DiskMap() = default;

std::optional<std::string> DiskMap::find(std::string_view key) const {
  std::optional<std::string> found;
  if (empty()) return found;
  const std::lock_guard lock(mutex_);
  database_->run(Database::Query::find, {key}, [&](std::string_view /*key*/, std::string_view value) {
    found = value;
    return false;
  });
  return found;
}

bool DiskMap::assign(std::string_view key, std::string_view value) {
  const std::lock_guard lock(mutex_);
  if (!database_) database_ = std::make_unique<Database>(spool_, cache_bytes_);
  const bool is_new = database_->run(Database::Query::insert, {key, value});
  if (is_new) ++size_;
  if (!is_new) database_->run(Database::Query::update, {key, value});
  return is_new;
}

bool DiskMap::erase(std::string_view key) {
  const std::lock_guard lock(mutex_);
  if (empty() || !database_->run(Database::Query::erase, {key})) return false;
  --size_;
  return true;
}

void DiskMap::clear() {
  const std::lock_guard lock(mutex_);
  if (database_) database_->run(Database::Query::clear, {});
  size_ = 0;
}

std::vector<DiskMap::Entry> DiskMap::read_page(std::string_view after) const {
  constexpr std::size_t kMaxEntryCount = 8192;
  std::vector<Entry> entries;
  if (empty()) return entries;
  std::size_t total_bytes = 0;
  const std::lock_guard lock(mutex_);
  database_->run(Database::Query::page, {after}, [&](std::string_view key, std::string_view value) {
    entries.emplace_back(key, value);
    total_bytes += key.size() + value.size();
    return entries.size() < kMaxEntryCount && total_bytes < limits::kMiB;
  });
  return entries;
}

void DiskMap::for_each(const std::function<void(const std::string&, const std::string&)>& handler) const {
  for (std::vector<Entry> page = read_page(""); !page.empty(); page = read_page(page.back().first)) {
    for (const auto& [key, value] : page) handler(key, value);
  }
}

}  // namespace rdbkit::io
