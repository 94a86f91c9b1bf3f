#include "judgement.h"

#include <utility>

#include <fmt/chrono.h>

#include "rdbkit/base/text.h"

namespace rdbkit::verify {
namespace {

using Kind = Difference::Kind;

std::string deadline_text(std::int64_t at_ms) {
  constexpr std::int64_t kYear10000 = 253'402'300'800'000;
  if (at_ms == 0) return "none";
  return at_ms >= kYear10000 ? fmt::format("{} ms", at_ms)
                             : fmt::format("{:%FT%T}.{:03}Z", fmt::gmtime(at_ms / 1000), at_ms % 1000);
}

std::uint64_t length_of(const Summary& key) { return key.digest.length + key.expiring_count; }

std::string size_text(const Summary& key) {
  const std::string_view type = name_of(key.type);
  if (key.type == rdb::Type::module) return std::string(type);
  return fmt::format("{} of {} {}{}", type, length_of(key),
                     key.type == rdb::Type::string ? "byte" : "element", length_of(key) == 1 ? "" : "s");
}

bool is_gone(const Summary& key, std::int64_t now_ms) {
  return (key.deadline_ms != 0 && key.deadline_ms <= now_ms) ||
         (key.has_expiring_fields && length_of(key) == 0);
}

std::optional<Finding> judge_pair(const Summary& a, const Summary& b, const Settings& settings) {
  if (a.type != b.type)
    return Finding{Kind::type,
                   fmt::format("the type differs: {} in A, {} in B", name_of(a.type), name_of(b.type))};
  if (length_of(a) != length_of(b) ||
      a.digest.elements + a.expiring_content != b.digest.elements + b.expiring_content) {
    return Finding{Kind::value,
                   fmt::format("the value differs: {} in A, {} in B", size_text(a), length_of(b))};
  }
  if (a.digest.position != b.digest.position) {
    return Finding{Kind::value, fmt::format("the value differs in its {}",
                                            a.type == rdb::Type::stream ? "last id" : "cursor or module")};
  }
  if (a.digest.groups != b.digest.groups)
    return Finding{Kind::stream_groups, "the stream's groups, consumers or pending entries differ"};
  if (!are_close(a.deadline_ms, b.deadline_ms, settings)) {
    return Finding{Kind::deadline, fmt::format("the TTL differs: the deadline is {} in A, {} in B",
                                               deadline_text(a.deadline_ms), deadline_text(b.deadline_ms))};
  }
  // They were compared one by one when the key became a suspect.
  if (a.has_expiring_fields || b.has_expiring_fields)
    return Finding{Kind::field_ttls, "the field TTLs differ"};
  return std::nullopt;
}

}  // namespace

std::optional<Finding> judge(std::span<const Summary> in_a, std::span<const Summary> in_b,
                             const Settings& settings) {
  if (in_a.size() > 1 || in_b.size() > 1) {
    return Finding{Kind::duplicate,
                   fmt::format("duplicate: A has {} keys of this name, and B {}", in_a.size(), in_b.size())};
  }
  const std::int64_t now_ms = settings.get_time_ms();
  const bool has_a = !in_a.empty() && !is_gone(in_a.front(), now_ms);
  const bool has_b = !in_b.empty() && !is_gone(in_b.front(), now_ms);
  if (!has_a && (!has_b || settings.is_subset)) return std::nullopt;
  if (in_b.empty())
    return Finding{Kind::only_in_a, fmt::format("only in A, missing in B ({})", size_text(in_a.front()))};
  if (in_a.empty())
    return Finding{Kind::only_in_b, fmt::format("only in B, missing in A ({})", size_text(in_b.front()))};
  return judge_pair(in_a.front(), in_b.front(), settings);
}

std::map<std::string, std::string> judge(const Libraries& in_a, const Libraries& in_b,
                                         const Settings& settings) {
  std::map<std::string, std::string> details;
  for (const auto& [name, code] : in_a) {
    const auto other = in_b.find(name);
    if (other == in_b.end() || other->second != code)
      details[name] = other == in_b.end() ? "only in A, missing in B" : "the code differs";
  }
  for (const auto& [name, code] : in_b) {
    if (!in_a.contains(name) && !settings.is_subset) details[name] = "only in B, missing in A";
  }
  std::erase_if(details, [&](const auto& entry) {
    return settings.accepted_losses[rdb::Loss::library] > 0 || settings.ignores_library(entry.first);
  });
  return details;
}

std::string_view name_of(Kind kind) {
  static constexpr std::array<std::string_view, Difference::kKindCount> kNames = {
      "only_in_a",  "only_in_b",     "duplicate", "type",   "value",
      "field_ttls", "stream_groups", "deadline",  "library"};
  return kNames.at(std::to_underlying(kind));
}

std::string describe(const Difference& difference) {
  const std::string name = escaped_key(difference.name);
  return difference.kind == Kind::library
             ? fmt::format("function library \"{}\": {}", name, difference.detail)
             : fmt::format("db {}, key \"{}\": {}", difference.db, name, difference.detail);
}

}  // namespace rdbkit::verify
