// Replies, and the plans of commands for several servers, with and without filters.

#include "fuzz.h"
#include "rdbkit/command/command_planner.h"
#include "rdbkit/resp/command_cutter.h"
#include "rdbkit/resp/reader.h"

void rdbkit::fuzz::run(PaddedView input) {
  const std::size_t server_index = take_choice(input, kServers.size() + 1);
  if (server_index == kServers.size()) {
    Buffer window;
    const io::ByteRange replies(input);
    io::RangeCursor cursor(replies, window);
    while (true) (void)resp::read_reply(cursor).first_error();
  }

  command::SourceCommand source;
  if (!source.command.parse(input)) return;
  source.info = &command::find_command(source.command.word(0));

  const Stop stop;
  io::Spool spool("/tmp", io::Spool::kUnlimited, stop);
  const convert::Target server = {.dialect = rdb::Dialect::of_server(kServers.at(server_index)),
                                  .allow_loss = true};
  for (const bool is_filtered : {false, true}) {
    filter::Rules rules;
    if (is_filtered) {
      rules.excluded_patterns = {"b.*"};
      rules.prefixes = {{"a", "renamed:"}};
      rules.db_map = {{1, 0}};
    }
    command::CommandPlanner planner(
        filter::KeyScope(rules), {.server = server, .is_cluster = is_filtered},
        {.expiry = {.delay_ms = 1000}, .get_execution_time_ms = [] { return 1'700'000'000'000; }}, spool);
    const command::Plan& plan = planner.plan(source);
    for (const command::KeyAccess& key : plan.keys) require(key.index < source.command.size());
    if (plan.action != command::Plan::Action::send) continue;
    Buffer out;
    for (const command::PlannedCommand& planned : plan.commands()) planned.command.write(out);
    resp::CommandCutter cutter;
    require(cutter.count(out.view()) == plan.commands().size() && cutter.is_between_commands());
  }
}
