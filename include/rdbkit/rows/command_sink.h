#pragma once

#include "rdbkit/io/byte_sink.h"
#include "rdbkit/target/pipeline.h"

namespace rdbkit::rows {

/// Where an import's commands go.
class CommandSink {
 public:
  using Handler = target::Pipeline::Handler;

  virtual ~CommandSink() = default;

  /// The handler hears of each group, at the latest in `drain`.
  void set_handler(Handler handler) { handler_ = std::move(handler); }
  virtual void send(target::CommandList list) = 0;
  virtual void drain() {}

 protected:
  [[nodiscard]] const Handler& handler() const { return handler_; }

 private:
  Handler handler_;
};

/// What is done for each batch of records.
struct Pacing {
  /// 0 leaves the batches' size to us.
  std::size_t batch_records = 0;
  bool uses_transactions = false;
  std::chrono::milliseconds pause{};
  std::uint64_t replicas = 0;
  std::int64_t replica_timeout_ms = 0;
};

/// The arguments must outlive the sinks. `tally` receives the counts of replaced and deleted keys.
[[nodiscard]] std::unique_ptr<CommandSink> send_to_target(target::Destination& destination,
                                                          const Pacing& pacing, flow::Tally& tally);
/// As RESP, for `redis-cli --pipe`.
[[nodiscard]] std::unique_ptr<CommandSink> write_as_resp(io::ByteSink& out);
/// Only the first few, as one would type them.
[[nodiscard]] std::unique_ptr<CommandSink> show_first_commands(io::ByteSink& out);

}  // namespace rdbkit::rows
