#pragma once

#include "../session.h"
#include "words.h"

/// One for each subcommand.
namespace rdbkit::cli::rft {

void import_files(Session& session, const CommandLine& line);
void import_query(Session& session, const CommandLine& line);
void run_embulk(Session& session);
void export_keys(Session& session);

}  // namespace rdbkit::cli::rft
