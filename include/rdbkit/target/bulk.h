#pragma once

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/target/destination.h"

/// Loads an empty server by being its master for one full sync. A dump that it cannot load would kill it, so
/// the caller must have checked the dump for damage, duplicate keys and databases that the server lacks.
namespace rdbkit::target {

/// Throws an Error unless the target is a plain master without keys, functions and replicas.
void check_bulk_target(Destination& destination);

struct BulkJob {
  /// Where the target can call us; by default, the address from which we reach it.
  std::optional<net::Endpoint> address;
  /// Told the command that makes the target a master again, before it is made a replica.
  std::function<void(const std::string&)> announce;
  /// Writes the dump, and throws rather than end one that is not whole.
  std::function<void(io::ByteSink&)> write_dump;
};

/// However it ends, it leaves the target a master, or throws an Error that says how to make it one.
void load_in_bulk(Destination& destination, const BulkJob& job, const Stop& stop);

}  // namespace rdbkit::target
