#include "rdbkit/flow/output.h"

#include "rdbkit/base/text.h"

namespace rdbkit::flow {

bool replaces_library(OnDuplicate policy, std::string_view name) {
  if (policy != OnDuplicate::fail) return policy == OnDuplicate::last;
  fail(ErrorKind::duplicate,
       "duplicate function library \"{}\": an earlier one has other code; --on-duplicate first or last keeps "
       "one of them",
       printable_key(name));
}

}  // namespace rdbkit::flow
