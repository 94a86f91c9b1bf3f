#pragma once

#include <cstdint>
#include <deque>
#include <mutex>

namespace rdbkit::source {

/// When a source's stream had reached which offset, by our clock. That bounds when it ran a command, however
/// late that arrives. Thread-safe.
class Timeline {
 public:
  struct Sample {
    std::uint64_t offset = 0;
    /// The source was at `offset` at some time between these two. 0 is never.
    std::int64_t asked_at_ms = 0;
    std::int64_t answered_at_ms = 0;
  };

  void add(const Sample& sample);
  /// Takes up what `ran_after_ms` has said of an offset before the samples that are left.
  void recall(std::uint64_t offset, std::int64_t ran_after_ms);
  /// Forgets what only commands before `offset` need.
  void release(std::uint64_t offset);

  [[nodiscard]] Sample latest() const;
  /// A time before the command that begins at `offset` ran; 0 if none is known.
  [[nodiscard]] std::int64_t ran_after_ms(std::uint64_t offset) const;
  /// A time after the command that ends at `offset` ran.
  [[nodiscard]] std::int64_t ran_before_ms(std::uint64_t offset) const;

 private:
  mutable std::mutex mutex_;
  /// One for each offset, with the last time that it was asked and the first that it was answered.
  std::deque<Sample> samples_;
};

}  // namespace rdbkit::source
