#include "rdb_singletons.h"

#include "rdbkit/base/crc64.h"
#include "rdbkit/base/text.h"

namespace rdbkit::format {
namespace {

using flow::OnDuplicate;

// Only running the code would tell for sure. This finds the usual form, at the start of a line and with a
// literal name: `redis.register_function('name', …` or `redis.register_function{function_name='name', …`.
std::vector<std::string> function_names(std::string_view code) {
  constexpr std::string_view kCall = ".register_function";
  std::vector<std::string> names;
  for (std::size_t at = code.find(kCall); at != std::string_view::npos; at = code.find(kCall, at + 1)) {
    const std::size_t line_at = code.rfind('\n', at) + 1;
    const std::string_view before = code.substr(line_at, at - line_at);
    const std::string_view rest = code.substr(at + kCall.size());
    const std::size_t open = rest.find_first_of("'\"");
    if ((before != "redis" && before != "server") || open == std::string_view::npos) continue;
    const std::vector<std::string_view> words = split(rest.substr(0, open), " \t\r\n({=");
    const std::size_t close = std::min(rest.size() - 1, rest.find(rest[open], open + 1));
    const bool is_literal = trim(rest.substr(close + 1)).starts_with(',');
    if (is_literal && (words.empty() || (words.size() == 1 && words.front() == "function_name"))) {
      names.push_back(lower_case(rest.substr(open + 1, close - open - 1)));
    }
  }
  return names;
}

}  // namespace

bool Singletons::admit_library(std::string_view code, flow::Tally& tally) {
  const auto [entry, is_new] = libraries_.try_emplace(rdb::library_name(code), code);
  if (!is_new && entry->second != code) {
    if (flow::replaces_library(policy_, entry->first)) entry->second = code;
    ++tally.duplicate_libraries;
  }
  return is_new && policy_ != OnDuplicate::last;
}

bool Singletons::admit_module_aux(const rdb::Record& record, std::size_t source_index, flow::Tally& tally) {
  std::uint64_t checksum = 0;
  record.stored.for_each_chunk([&](PaddedView chunk) { checksum = crc64(checksum, chunk); });
  ModuleAux& known =
      module_aux_.try_emplace(std::string(record.key), ModuleAux{source_index, {}}).first->second;
  if (known.source_index == source_index) {
    known.checksums.insert(checksum);
    return true;
  }
  if (known.checksums.contains(checksum)) return false;
  // It may have to precede the keys, so it cannot wait for a later one.
  if (policy_ != OnDuplicate::first) {
    fail(ErrorKind::duplicate,
         "module {} has other aux data than in an earlier source; --on-duplicate first keeps that",
         std::string(record.key));
  }
  ++tally.losses[rdb::Loss::module_aux];
  return false;
}

std::vector<std::string_view> Singletons::finish() const {
  std::vector<std::string_view> waiting;
  std::map<std::string, std::string_view> owners;
  for (const auto& [library, code] : libraries_) {
    for (const std::string& function : function_names(code)) {
      const std::string_view owner = owners.try_emplace(function, library).first->second;
      if (owner == library) continue;
      fail(ErrorKind::duplicate,
           "the libraries \"{}\" and \"{}\" both register the function \"{}\", which no server loads", owner,
           library, function);
    }
    if (policy_ == OnDuplicate::last) waiting.emplace_back(code);
  }
  return waiting;
}

}  // namespace rdbkit::format
