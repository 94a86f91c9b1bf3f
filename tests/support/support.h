#pragma once

#include <cstddef>
#include <functional>
#include <random>
#include <string>
#include <string_view>

#include "rdbkit/base/error.h"
#include "rdbkit/io/byte_source.h"

namespace rdbkit::test {

using Random = std::mt19937_64;

/// A number from `low` to `high`, both included.
std::size_t between(Random& random, std::size_t low, std::size_t high);
std::string random_bytes(Random& random, std::size_t size);

/// The message of the Error that `action` throws, or "" if it throws none.
std::string failure_of(const std::function<void()>& action);

/// A file of tests/data.
std::string sample(std::string_view name);

/// Serves bytes as a file does, or as a pipe that gives `read_size` bytes at a time and is often idle.
std::unique_ptr<io::ByteSource> file_of(std::string bytes);
std::unique_ptr<io::ByteSource> pipe_of(std::string bytes, std::size_t read_size);

/// What `rct -f format` writes. Throws as the job does.
std::string convert(io::ByteSource& dump, std::string_view format, std::size_t threads = 1);

}  // namespace rdbkit::test
