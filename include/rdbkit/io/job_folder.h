#pragma once

#include <string>

namespace rdbkit::io {

/// The folder in `spool_folder` for what outlives a job, which is made if need be. Only the user can enter
/// it; throws an Error if someone else has taken its name.
[[nodiscard]] std::string job_folder(const std::string& spool_folder);

}  // namespace rdbkit::io
