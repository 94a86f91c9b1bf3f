#include "applier.h"

namespace rdbkit::sync {

void store_checkpoint(Applier& applier, Checkpoint& checkpoint, io::Spool& spool) {
  try {
    static_cast<void>(applier.open());
    applier.commit(CommandBatch(spool), checkpoint);
    applier.drain();
  } catch (const CommandErrors& errors) {
    const resp::Reply reply = resp::Reply::error(errors.commands.front().reply);
    fail(target::is_temporary(reply) ? ErrorKind::link : ErrorKind::refused, "{} refused a checkpoint: {}",
         errors.server, reply.text);
  }
}

bool read_transaction(net::Connection& server, std::span<const std::uint64_t> offsets,
                      CommandErrors& errors) {
  const std::size_t before = errors.commands.size();
  const auto read = [&](std::uint64_t offset, bool has_run) {
    auto reply = resp::skip_reply(server);
    // Of a transaction that did not run, the first cause will do.
    if (!reply && (has_run || errors.commands.size() == before))
      errors.commands.push_back({offset, has_run, std::move(reply.error().text)});
  };
  read(CommandBatch::kInternal, false);
  for (const std::uint64_t offset : offsets) read(offset, false);
  const resp::Reply results = resp::read_reply_header(server);
  if (results.kind == resp::Reply::Kind::array) {
    if (static_cast<std::size_t>(results.number) != offsets.size()) server.fail_reply("EXEC", results);
    for (const std::uint64_t offset : offsets) read(offset, true);
  } else if (results.is_error() && errors.commands.size() == before) {
    errors.commands.push_back({CommandBatch::kInternal, false, resp::cause_of_abort(results)});
  }
  if (errors.commands.size() > before) errors.server = server.name();
  return results.kind == resp::Reply::Kind::array;
}

}  // namespace rdbkit::sync
