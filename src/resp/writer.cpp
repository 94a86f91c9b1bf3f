#include "rdbkit/resp/writer.h"

namespace rdbkit::resp {

Buffer failure_command(std::string_view cause) {
  Buffer out;
  begin_command(out, 2);
  write_argument(out, "RDBKIT-FAILED");
  // Short enough that it cannot complete a command that was cut off.
  write_argument(out, cause.substr(0, Outlet::kHeldBack / 2));
  return out;
}

}  // namespace rdbkit::resp
