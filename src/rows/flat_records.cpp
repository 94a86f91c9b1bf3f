#include "flat_records.h"

#include <set>

#include "rdbkit/flow/each_record.h"
#include "rdbkit/rdb/walker.h"

namespace rdbkit::rows {
namespace {

[[noreturn]] void fail_columns() {
  fail(ErrorKind::unsupported,
       "a flat export has at most {} columns; choose the keys with --scan-match, or export JSON",
       FlatRecords::kMaxColumns);
}

struct Fields : rdb::Visitor {
  Fields(Row& row, Arena& bytes) : record(row), arena(bytes) {}

  void field(const rdb::Element& name, const rdb::Element& value, std::int64_t /*expire_at_ms*/) {
    if (record.nodes.size() > FlatRecords::kMaxColumns) fail_columns();
    record.add(keep(name), keep(value));
  }
  PaddedView keep(const rdb::Element& element) {
    text.clear();
    element.for_each_chunk([&](PaddedView chunk) { text.append(chunk); });
    return arena.take(text);
  }

  Row& record;
  Arena& arena;
  Buffer text;
};

}  // namespace

FlatRecords::FlatRecords(const ExportSettings& settings, rdb::Scratch& scratch) : scratch_(scratch) {
  if (settings.key_pattern) key_pattern_.emplace(*settings.key_pattern, filter::Regex::Extent::anywhere);
}

const Row* FlatRecords::of(const rdb::Record& key) {
  if (key.type != rdb::Type::hash && key.type != rdb::Type::ttlhash) return nullptr;
  record_.nodes.clear();
  arena_.clear();
  Fields fields(record_, arena_);
  walk(key, scratch_, fields);

  // A field of the hash keeps its name, and ours gives way.
  std::ptrdiff_t added = 0;
  const auto add = [&](std::string name, PaddedView text) {
    const Node* same = nullptr;
    while ((same = record_.fields().find(name)) != nullptr && same->text != text) name.insert(0, "_");
    if (same == nullptr)
      record_.nodes.insert(record_.nodes.begin() + added++, {arena_.store(name), arena_.store(text)});
  };
  if (key_pattern_) matcher_.set_text(key.key);
  if (!key_pattern_ || !matcher_.matches(*key_pattern_)) {
    add("key", key.key);
    return &record_;
  }
  for (const filter::Regex::Group& group : key_pattern_->groups()) {
    if (const auto text = matcher_.group(group.number)) add(group.name, *text);
  }
  return &record_;
}

std::vector<std::string> find_columns(const flow::Passes& source, const ExportSettings& settings) {
  rdb::Scratch scratch;
  FlatRecords records(settings, scratch);
  std::vector<std::string> columns;
  std::set<std::string, std::less<>> known;
  flow::EachRecord output([&](const flow::Batch& /*batch*/, const rdb::Record& key, flow::Tally& /*tally*/) {
    const Row* const record = key.kind == rdb::Record::Kind::key ? records.of(key) : nullptr;
    if (record == nullptr) return;
    for (const Node& field : record->fields()) {
      if (!known.contains(std::string_view(field.name))) columns.push_back(*known.emplace(field.name).first);
    }
    if (columns.size() > FlatRecords::kMaxColumns) fail_columns();
  });
  source.run("finding the columns", output);
  return columns;
}

}  // namespace rdbkit::rows
