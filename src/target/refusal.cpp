#include "rdbkit/target/refusal.h"

#include <algorithm>

#include "rdbkit/base/text.h"
#include "rdbkit/net/connection.h"

namespace rdbkit::target {

ReplyKind classify_reply(const resp::Reply& reply) {
  if (!reply.is_error()) return ReplyKind::success;
  if (reply.is_error("MOVED") || reply.is_error("ASK")) return ReplyKind::redirect;
  if (net::is_passing(reply) || reply.is_error("OOM") || reply.is_error("NOREPLICAS") ||
      reply.is_error("MISCONF"))
    return ReplyKind::transient;
  if (reply.is_error("READONLY")) return ReplyKind::read_only;
  if (reply.is_error("BUSYKEY")) return ReplyKind::key_exists;

  // The remaining kinds have no error code of their own.
  const std::string text = lower_case(reply.text);
  const auto contains_any = [&](std::initializer_list<std::string_view> phrases) {
    return std::ranges::any_of(phrases, [&](std::string_view phrase) { return text.contains(phrase); });
  };
  if (reply.is_error("NOPERM"))
    return text.contains("to access") ? ReplyKind::other_error : ReplyKind::denied_command;
  if (contains_any({"unknown command", "unknown subcommand"})) return ReplyKind::unknown_command;
  if (contains_any({"syntax error", "wrong number of arguments"})) return ReplyKind::bad_syntax;
  // Proxies and managed services use their own wording.
  return contains_any({"not allowed", "not support", "unsupported", "disabled"}) ? ReplyKind::denied_command
                                                                                 : ReplyKind::other_error;
}

}  // namespace rdbkit::target
