#include "report.h"

#include <nlohmann/json.hpp>

#include "rdbkit/base/text.h"
#include "rdbkit/cli/command_line.h"

namespace rdbkit::cli {
namespace {

using Json = nlohmann::ordered_json;

constexpr int kReportVersion = 1;

Json describe(const Error& error) {
  Json failure = {{"kind", name_of(error.kind())}, {"message", error.what()}};
  const auto add = [&](const char* name, const auto& value) {
    if (value) failure[name] = *value;
  };
  add("source", error.source());
  add("offset", error.offset());
  add("db", error.db());
  add("key", error.key());
  return failure;
}

std::string_view status_of(const Outcome& outcome) {
  if (outcome.failure) return "failed";
  return outcome.exit_code == 0 ? "ok" : "different";
}

}  // namespace

std::string report_text(const Outcome& outcome) {
  using flow::Fate;
  const flow::Tally& tally = outcome.tally;
  Json report = {
      {"report_version", kReportVersion},
      {"tool", outcome.tool},
      {"version", version()},
      {"status", status_of(outcome)},
      {"exit_code", outcome.exit_code},
      {"seconds", outcome.seconds},
      {"keys",
       {{"read", tally.keys_read},
        {"written", tally.keys[Fate::written]},
        {"filtered", tally.keys[Fate::filtered]},
        {"expired", tally.keys[Fate::expired]},
        {"skipped", tally.keys[Fate::skipped]},
        {"failed", tally.keys[Fate::failed]}}},
      {"bytes", {{"read", tally.input_bytes}, {"written", outcome.bytes_written}}},
      {"commands",
       {{"written", tally.commands_written},
        {"filtered", tally.commands_filtered},
        {"split", tally.commands_split}}},
      {"existing", {{"keys", tally.existing_keys}, {"libraries", tally.existing_libraries}}},
      {"keys_replaced", tally.keys_replaced},
      {"keys_deleted", tally.keys_deleted},
      {"keys_copied_again", tally.keys_copied_again},
      {"duplicates", {{"keys", tally.duplicate_keys}, {"libraries", tally.duplicate_libraries}}},
      {"losses", Json::object()},
      {"modules", Json::object()},
      {"warnings", Json::array()},
      {"failures", Json::array()},
  };
  for (const auto& [name, count] : outcome.comparison) report["comparison"][std::string(name)] = count;
  tally.losses.for_each(
      [&](rdb::Loss loss, std::uint64_t count) { report["losses"][std::string(info_of(loss).id)] = count; });
  for (const auto& [name, use] : tally.modules)
    report["modules"][name] = {{"keys", use.keys}, {"bytes", use.bytes}};
  for (const std::string& warning : outcome.warnings) report["warnings"].push_back(printable(warning));
  if (outcome.failure) report["failures"].push_back(describe(*outcome.failure));
  return report.dump(2) + '\n';
}

}  // namespace rdbkit::cli
