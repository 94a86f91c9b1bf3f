#pragma once

#include "rdbkit/convert/value.h"
#include "rdbkit/rdb/stream.h"

/// Streams have no plain form: their nodes are copied, and their state is written again.
namespace rdbkit::convert {

void plan_stream(const rdb::Record& record, const rdb::Dialect& dialect, rdb::Scratch& scratch, Plan& plan);
void write_stream(const rdb::Record& record, const Plan& plan, const rdb::Dialect& dialect,
                  rdb::Scratch& scratch, Buffer& out);

/// Adds to `plan` what a stream's state loses in `dialect`, and returns the stored length.
std::uint64_t survey_stream_state(io::Cursor& in, rdb::Encoding encoding, const rdb::Dialect& dialect,
                                  Plan& plan);

/// Who gets a group's NACKed entries on a server without XNACK, so that they stay pending.
[[nodiscard]] std::string nack_consumer_name(const Plan& plan);

}  // namespace rdbkit::convert
