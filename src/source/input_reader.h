#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "command_framer.h"
#include "rdbkit/flow/source.h"
#include "rdbkit/rdb/dump_reader.h"
#include "rdbkit/source/input.h"

namespace rdbkit::source {

/// Reads inputs one after another, as one source.
class InputReader final : public flow::Source {
 public:
  /// Runs after the last input. It may throw, and returns further warnings.
  using Finish = std::function<std::vector<std::string>()>;

  InputReader(std::vector<Input> inputs, bool base_only, Environment environment, Finish finish);

  [[nodiscard]] bool next(flow::Batch& batch) override;
  [[nodiscard]] std::optional<std::uint64_t> total_bytes() const override { return total_bytes_; }
  [[nodiscard]] std::vector<std::string> warnings() const override { return warnings_; }

 private:
  void open(const Input& input);
  void close(const Input& input, const rdb::Ending& ending);
  void check_shard(const SlotSet& slots, flow::Batch& batch);

  std::vector<Input> inputs_;
  bool base_only_;
  Environment environment_;
  Finish finish_;
  std::optional<std::uint64_t> total_bytes_ = 0;
  std::vector<std::string> warnings_;
  std::size_t current_ = 0;
  std::uint64_t finished_bytes_ = 0;
  std::shared_ptr<const rdb::DumpInfo> previous_;
  std::set<std::string, std::less<>> shard_libraries_;
  CommandFramer commands_;
  std::shared_ptr<io::ByteSource> bytes_;
  std::unique_ptr<rdb::DumpReader> reader_;
};

}  // namespace rdbkit::source
