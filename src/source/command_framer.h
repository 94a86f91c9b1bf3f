#pragma once

#include "rdbkit/io/cursor.h"
#include "rdbkit/rdb/record.h"

namespace rdbkit::source {

/// Finds the end of one logged command, and makes a record of it. SELECT becomes a database marker, and an
/// annotation such as `#TS:…` a hint.
class CommandFramer {
 public:
  void parse(io::Cursor& in, rdb::Record& record, Arena& arena);

  /// Whether a MULTI still awaits its EXEC.
  [[nodiscard]] bool is_in_transaction() const { return in_transaction_; }

 private:
  bool in_transaction_ = false;
};

}  // namespace rdbkit::source
