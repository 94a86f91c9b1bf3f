#pragma once

#include <cstddef>
#include <cstdint>

/// The sizes that bound a job's memory. One batch in flight holds its input (kBatchBytes plus
/// kBigValueBytes), its output (kOutletBytes) and scratch space of about kBigValueBytes; with
/// kMaxWorkers that keeps a job under 128 MiB.
namespace rdbkit::limits {

inline constexpr std::size_t kKiB = 1024;
inline constexpr std::size_t kMiB = 1024 * kKiB;

/// Where a batch or a piece is cut, counting expanded sizes: input and output then share one core's cache.
inline constexpr std::size_t kBatchBytes = 256 * kKiB;
/// Tiny keys would otherwise make a batch's record list larger than its bytes.
inline constexpr std::size_t kBatchRecords = 4096;
/// A record above this size stays on disk, and is read again in pieces.
inline constexpr std::size_t kBigValueBytes = kMiB;
/// A string above this size is streamed in chunks, and never expanded or copied whole.
inline constexpr std::size_t kLongStringBytes = 256 * kKiB;
/// A batch with more output than this waits for its turn and then writes as it goes.
inline constexpr std::size_t kOutletBytes = 2 * kMiB;
/// Reading and writing are serial, and are saturated well below this many threads.
inline constexpr std::size_t kMaxWorkers = 8;

/// Keys, names and packed nodes are held whole. A server keeps each of them under 1 GiB.
inline constexpr std::uint64_t kMaxWholeStringBytes = 2048 * kMiB;
/// Above this a value goes to a server as commands: one RESTORE would stall it and double its memory.
inline constexpr std::uint64_t kMaxRestoreBytes = 64 * kMiB;

}  // namespace rdbkit::limits
