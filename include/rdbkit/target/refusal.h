#pragma once

#include "rdbkit/base/error.h"
#include "rdbkit/resp/reader.h"

/// What a target's error replies mean.
namespace rdbkit::target {

enum class ReplyKind : std::uint8_t {
  success,
  redirect,         ///< MOVED or ASK
  transient,        ///< the command did not run, and may succeed later
  read_only,        ///< the server is a replica
  key_exists,       ///< BUSYKEY
  unknown_command,  ///< the server lacks the command or the subcommand
  denied_command,   ///< the server denies the command to this user, whatever the key
  bad_syntax,       ///< the server lacks one of the command's options
  other_error,
};

[[nodiscard]] ReplyKind classify_reply(const resp::Reply& reply);

[[nodiscard]] inline bool is_temporary(const resp::Reply& reply) {
  const ReplyKind kind = classify_reply(reply);
  return kind == ReplyKind::redirect || kind == ReplyKind::transient;
}
[[nodiscard]] inline bool is_unavailable(const resp::Reply& reply) {
  const ReplyKind kind = classify_reply(reply);
  return kind == ReplyKind::unknown_command || kind == ReplyKind::denied_command;
}
[[nodiscard]] inline bool is_unknown_command(const resp::Reply& reply) {
  return classify_reply(reply) == ReplyKind::unknown_command;
}
[[nodiscard]] inline bool is_bad_syntax(const resp::Reply& reply) {
  return classify_reply(reply) == ReplyKind::bad_syntax;
}

/// A server that was written to is no longer the master, or has restarted. What it had confirmed may be gone.
class Replaced : public Error {
 public:
  explicit Replaced(const std::string& server)
      : Error(ErrorKind::link, server + " has failed over or restarted") {}
};

}  // namespace rdbkit::target
