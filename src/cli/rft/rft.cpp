#include "jobs.h"
#include "rdbkit/cli/tools.h"

namespace rdbkit::cli {

int run_rft(std::span<const char* const> words) {
  const rft::CommandLine line = rft::parse_words(words);
  Session session(rft::general_usage(), line.job);
  return session.run([&] {
    if (line.subcommand == "file-export") return rft::export_keys(session);
    if (line.subcommand == "db-import") return rft::import_query(session, line);
    if (line.subcommand == "embulk") return rft::run_embulk(session);
    rft::import_files(session, line);
  });
}

}  // namespace rdbkit::cli
