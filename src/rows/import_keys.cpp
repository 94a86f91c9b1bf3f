// dump-import. A key of one record is replaced in one transaction. A key of several is built under another
// name, and renamed after its last, so that a file that breaks off leaves the old value.

#include <cmath>

#include "exported.h"
#include "rct_record.h"
#include "rdbkit/base/base64.h"
#include "rdbkit/base/crc64.h"
#include "rdbkit/base/text.h"
#include "rdbkit/convert/payload.h"
#include "rdbkit/convert/rebuild.h"
#include "rdbkit/rows/export.h"

namespace rdbkit::rows {
namespace {

using Words = std::vector<std::string_view>;

// A job that dies leaves its staged value for this long.
constexpr std::int64_t kStagingMs = 86'400'000;

bool says(const Node::Range& members, std::string_view name, std::string_view word) {
  const Node* const node = members.find(name);
  return node != nullptr && trim(node->text) == word;
}

// RIOT's versions have given `ttl` four meanings. 0 is none.
std::int64_t deadline_of(const Exported& record, std::int64_t now_ms) {
  const std::int64_t ttl = record.number(record.has("absoluteTTL") ? "absoluteTTL" : "ttl").value_or(-1);
  const auto after = [&](std::int64_t time) {
    return std::clamp<std::int64_t>(time, 1, INT64_MAX - ttl) + ttl;
  };
  if (ttl <= 0) return 0;
  if (const auto time = record.number("time")) return after(*time);
  if (ttl >= kLeastDeadlineMs) return ttl;
  if (const auto time = record.number("timestamp")) return after(*time);
  return now_ms + ttl * 1000;
}

// In commands of bounded size, where an item is `step` words.
void write_items(const KeyBuild& build, std::string_view verb, const Words& words, std::size_t step) {
  constexpr std::size_t kItems = 512;
  for (std::size_t at = 0; at < words.size(); at += step * kItems)
    build.out.write(std::span(words).subspan(at, std::min(step * kItems, words.size() - at)), verb,
                    build.key);
}

void build_string(const KeyBuild& build) {
  build.out.command(build.is_first ? "SET" : "APPEND", build.key, build.record.data("value"));
}

template <bool kIsSet>
void build_members(const KeyBuild& build) {
  Words members;
  build.record.for_each("value",
                        [&](const Node& member) { members.push_back(build.record.data_in(member)); });
  write_items(build, kIsSet ? "SADD" : "RPUSH", members, 1);
}

void build_sorted_set(const KeyBuild& build) {
  Words words;
  for (const Exported& item : build.record.objects("value")) {
    const std::string_view score = item.word("score");
    if (std::isnan(parse_number<double>(score).value_or(NAN)))
      fail(ErrorKind::corrupt, "the score \"{}\" is not a number", printable_key(score));
    words.insert(words.end(), {score, item.data("value")});
  }
  write_items(build, "ZADD", words, 2);
}

void build_hash(const KeyBuild& build) {
  using Fate = convert::Target::FieldFate;
  Words words;
  build.record.add_pairs("value", words);
  write_items(build, "HSET", words, 2);
  words.clear();
  build.record.add_pairs("fieldTtls", words, false);
  for (std::size_t at = 0; at < words.size(); at += 2) {
    const std::int64_t deadline = parse_number<std::int64_t>(words[at + 1]).value_or(0);
    if (deadline <= 0)
      fail(ErrorKind::corrupt, "fieldTtls: \"{}\" is not a deadline", printable_key(words[at + 1]));
    const Fate fate = build.settings.target.fate_of_field(deadline);
    if (fate == Fate::kept) build.out.command("HPEXPIREAT", build.key, deadline, "FIELDS", "1", words[at]);
    if (fate == Fate::dropped) build.out.command("HDEL", build.key, words[at]);
    if (fate == Fate::loses_ttl) build.settings.target.lose(rdb::Loss::field_ttl, build.remarks.losses);
  }
}

void build_array(const KeyBuild& build) {
  Words words;
  for (const Exported& item : build.record.objects("value"))
    words.insert(words.end(), {item.word("index"), item.data("value")});
  write_items(build, "ARMSET", words, 2);
  if (build.record.has("cursor"))
    build.out.command("ARSEEK", build.key,
                      parse_number<std::uint64_t>(build.record.word("cursor")).value_or(0) + 1);
}

void build_vector_set(const KeyBuild& build) {
  static const std::map<std::string_view, std::string_view> kOptions = {
      {"f32", "NOQUANT"}, {"int8", "Q8"}, {"bin", "BIN"}};
  const auto quantization = kOptions.find(build.record.word("quantization"));
  if (quantization == kOptions.end()) fail(ErrorKind::corrupt, "its quantization is unknown");
  const std::string_view max_links = build.record.word("m");
  for (const Exported& element : build.record.objects("value")) {
    Words arguments;
    element.for_each("vector", [&](const Node& number) { arguments.push_back(element.data_in(number)); });
    const std::size_t dimension = arguments.size();
    arguments.insert(arguments.end(), {element.data("name"), quantization->second, "M", max_links});
    if (element.has("attributes")) arguments.insert(arguments.end(), {"SETATTR", element.data("attributes")});
    build.out.write(arguments, "VADD", build.key, "VALUES", dimension);
  }
}

void build_document(const KeyBuild& build) {
  build.out.command("JSON.SET", build.key, "$", build.record.data("value"));
}

void build_time_series(const KeyBuild& build) {
  for (const Exported& sample : build.record.objects("value"))
    build.out.command("TS.ADD", build.key, sample.word("timestamp"), sample.word("value"), "ON_DUPLICATE",
                      "LAST");
}

using Builder = void (*)(const KeyBuild&);

Builder builder_for(const std::string& type) {
  static const std::map<std::string, Builder> kBuilders = {{"string", build_string},
                                                           {"list", build_members<false>},
                                                           {"set", build_members<true>},
                                                           {"zset", build_sorted_set},
                                                           {"hash", build_hash},
                                                           {"stream", build_stream},
                                                           {"array", build_array},
                                                           {"vectorset", build_vector_set},
                                                           {"rejson-rl", build_document},
                                                           {"json", build_document},
                                                           {"tsdb-type", build_time_series},
                                                           {"timeseries", build_time_series}};
  const auto builder = kBuilders.find(type);
  if (builder == kBuilders.end())
    fail(ErrorKind::unsupported, "its type \"{}\" is unknown", printable_key(type));
  return builder->second;
}

bool has_value(const Exported& record, const std::string& type) {
  if (type == "none" || record.number("ttl") == -2) return false;
  if (record.has("payload") || record.has("lastId") || record.has("more")) return true;
  bool has_items = false;
  record.for_each("value",
                  [&](const Node& item) { has_items = has_items || type != "hash" || item.size > 1; });
  return has_items;
}

void check_format(const Exported& record) {
  if (record.number("rftVersion") > kExportVersion)
    fail(ErrorKind::unsupported, "it is from a newer rft, whose export format has the version {}",
         std::string_view(record.word("rftVersion")));
  if (record.has("encoding") && record.word("encoding") != "base64")
    fail(ErrorKind::unsupported, "its encoding is unknown");
}

class KeyMapper final : public Mapper {
 public:
  explicit KeyMapper(const DumpImportSettings& settings) : settings_(settings) {}

  flow::Fate write(const Row& row, Arena& arena, CommandWriter& out, Remarks& remarks) override {
    const Row converted = is_rct_record(row.fields()) ? convert_rct_record(row.fields(), arena) : Row();
    const Node::Range members = converted.nodes.empty() ? row.fields() : converted.fields();
    const Exported record(members, says(members, "encoding", "base64"), arena);
    check_format(record);
    const std::string_view key = record.data("key");
    const std::string type = lower_case(record.word("type"));
    if (!has_value(record, type)) {
      remarks.note("have no value, so their keys are left as they are", row.line);
      return flow::Fate::skipped;
    }
    const std::int64_t db = record.number("db").value_or(settings_.db);
    if (db < 0 || db > INT32_MAX) fail(ErrorKind::corrupt, "no server has a database {}", db);
    if (!admits(record, type, remarks)) return flow::Fate::skipped;

    const bool is_first = !says(members, "continued", "true");
    const bool is_last = !says(members, "more", "true");
    const bool is_staged = record.has("more") && !settings_.merges;
    const std::string name = is_staged ? convert::staging_name(key) : std::string(key);
    const std::int64_t deadline = deadline_of(record, settings_.target.now_ms);
    if (deadline != 0 && deadline < settings_.target.now_ms) {
      if (is_first) remarks.note("have expired, so their keys are left as they are", row.line);
      return flow::Fate::expired;
    }

    CommandWriter::Group& group = out.begin_group(key, static_cast<std::uint32_t>(db));
    const KeyBuild build = {record, name, settings_, out, remarks, row.line, is_first};
    if (is_first && !settings_.merges && (type != "string" || record.has("payload")))
      out.command("DEL", name);
    record.has("payload") ? restore(build) : builder_for(type)(build);
    if (is_staged) out.command("PEXPIRE", name, kStagingMs);
    if (!is_staged && is_last && deadline != 0) out.command("PEXPIREAT", key, deadline);
    group.is_atomic = group.commands > 1;
    group.is_repeatable = is_first && (!settings_.merges || (type != "list" && type != "stream"));
    group.must_succeed = is_staged;
    if (is_staged && is_last) rename(build, key, deadline, static_cast<std::uint32_t>(db));
    return flow::Fate::written;
  }

 private:
  // Whether the target can hold it at all. A payload is converted for the target here.
  bool admits(const Exported& record, const std::string& type, Remarks& remarks) {
    if (!record.has("payload")) {
      rdb::Type plain = type == "array" ? rdb::Type::array : rdb::Type::string;
      if (type == "vectorset") plain = rdb::Type::vectorset;
      return settings_.target.admits({.stored = {}, .key = {}, .type = plain}, remarks.losses);
    }
    const std::optional<std::string> bytes = from_base64(record.word("payload"));
    if (!bytes) fail(ErrorKind::corrupt, "its payload is not base64");
    const Buffer stored(*bytes);
    const rdb::Record value = rdb::record_of_payload(io::ByteRange(stored.view()));
    if (crc64(0, stored.view().substr(0, stored.size() - 8)) !=
        load_le<std::uint64_t>(stored.view().data() + stored.size() - 8))
      fail(ErrorKind::corrupt, "its payload has a wrong checksum");
    const std::optional<convert::Plan> plan =
        convert::plan_key(value, settings_.target, scratch_, remarks.losses);
    payload_.clear();
    if (plan)
      convert::PayloadMaker(scratch_)
          .of_key(value, *plan, settings_.target)
          .for_each_chunk([&](PaddedView chunk) { payload_.append(chunk); });
    return plan.has_value();
  }

  void restore(const KeyBuild& build) const {
    build.out.command("RESTORE", build.key, "0", payload_.view(), "REPLACE");
  }

  static void rename(const KeyBuild& build, std::string_view key, std::int64_t deadline, std::uint32_t db) {
    CommandWriter& out = build.out;
    CommandWriter::Group& group = out.begin_group(key, db);
    group.waits = group.is_atomic = true;
    group.is_repeatable = false;
    // A hash is gone once all its fields have expired, so a stand-in field holds it.
    const bool may_be_gone = build.record.has("fieldTtls");
    if (may_be_gone) out.command("HSET", build.key, build.key, "");
    out.command("RENAME", build.key, key);
    if (may_be_gone) out.command("HDEL", key, build.key);
    deadline != 0 ? out.command("PEXPIREAT", key, deadline) : out.command("PERSIST", key);
  }

  const DumpImportSettings& settings_;
  rdb::Scratch scratch_;
  Buffer payload_;
};

class KeyMapping final : public Mapping {
 public:
  explicit KeyMapping(DumpImportSettings settings) : settings_(std::move(settings)) {}

  std::unique_ptr<Mapper> make_mapper(const std::vector<std::string>* /*columns*/) override {
    return std::make_unique<KeyMapper>(settings_);
  }

  void review(const Row* row) override {
    if (row == nullptr) {
      if (open_line_ != 0) fail_unfinished();
      return;
    }
    const Node::Range members = row->fields();
    const bool is_part = members.find("more") != nullptr;
    if (open_line_ == 0 && !is_part) [[likely]]
      return;
    const bool is_continued = is_part && says(members, "continued", "true");
    if (!row->problem.empty())
      fail(ErrorKind::corrupt, "line {}: {}; it is part of a big key, and so cannot be skipped", row->line,
           row->problem);
    if (open_line_ != 0 && (!is_continued || key_of(*row) != open_key_)) fail_unfinished();
    if (open_line_ == 0 && is_continued)
      fail(ErrorKind::corrupt, "line {}: it continues a key that has not begun", row->line);
    open_key_ = key_of(*row);
    open_line_ = says(members, "more", "true") ? row->line : 0;
  }

 private:
  [[noreturn]] void fail_unfinished() const {
    fail(ErrorKind::truncated, "line {}: the rest of the key \"{}\" does not follow this record", open_line_,
         printable_key(open_key_));
  }

  static std::string key_of(const Row& row) {
    Arena arena;
    return std::string(Exported(row.fields(), says(row.fields(), "encoding", "base64"), arena).data("key"));
  }

  DumpImportSettings settings_;
  /// The last record, if more of its key must follow.
  std::uint64_t open_line_ = 0;
  std::string open_key_;
};

}  // namespace

std::unique_ptr<Mapping> map_exported_keys(const DumpImportSettings& settings) {
  return std::make_unique<KeyMapping>(settings);
}

}  // namespace rdbkit::rows
