#include "rdbkit/target/libraries.h"

#include "rdbkit/base/text.h"

namespace rdbkit::target {
namespace {

// Returns whether the master holds this very code afterwards.
bool load_library(const std::string& name, const std::string& code, std::size_t master, Client& client) {
  const bool replaces = client.servers().settings().on_existing_library == OnExisting::replace;
  const resp::Reply reply = replaces ? client.call(master, {"FUNCTION", "LOAD", "REPLACE", code})
                                     : client.call(master, {"FUNCTION", "LOAD", code});
  if (!reply.is_error()) return true;
  if (replaces || !reply.text.contains("already exists")) {
    client.at(master).fail_reply(fmt::format("the library \"{}\"", printable_key(name)), reply);
  }
  const resp::Reply own = client.call(master, {"FUNCTION", "LIST", "LIBRARYNAME", name, "WITHCODE"});
  if (own.is_error())
    client.at(master).fail_reply(fmt::format("to show its own library \"{}\"", printable_key(name)), own,
                                 "; --functions replaces it unseen");
  return std::ranges::any_of(
      own.items, [&](const resp::Reply& library) { return library.member("library_code").text == code; });
}

}  // namespace

void LibraryLoader::load() {
  for (const std::size_t master : client_.servers().masters()) {
    if (!served_.insert(master).second) continue;
    for (const auto& [name, code] : inventory_.libraries) {
      if (!load_library(name, code, master, client_)) left_out_.insert(name);
    }
    for (const std::string& script : inventory_.scripts) {
      // A script is a cache entry, which clients send again when it is missing.
      const resp::Reply reply = client_.call(master, {"SCRIPT", "LOAD", script});
      if (!reply.is_error()) continue;
      client_.servers().settings().warn(
          fmt::format("{} refused the source's cached scripts: {}", client_.at(master).name(), reply.text));
      break;
    }
  }
}

}  // namespace rdbkit::target
