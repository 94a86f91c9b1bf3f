#include <utility>

#include "overwrite_counter.h"
#include "rdbkit/base/text.h"
#include "rdbkit/resp/command.h"
#include "rdbkit/resp/writer.h"
#include "rdbkit/rows/command_sink.h"
#include "rdbkit/target/preflight.h"

namespace rdbkit::rows {
namespace {

using target::CommandList;

class TargetSink final : public CommandSink {
 public:
  TargetSink(target::Destination& destination, const Pacing& pacing, flow::Tally& tally)
      : pacing_(pacing),
        stop_(destination.client().stop()),
        rate_(destination.settings().uri.link.max_keys_per_second),
        byte_rate_(destination.settings().uri.link.max_bytes_per_second),
        overwrite_counter_(destination, tally),
        pipeline_(destination, [this](const CommandList::Group& group, std::string_view refusal) {
          handler()(group, refusal);
        }) {}

  void send(CommandList list) override {
    if (list.groups.empty()) return;
    rate_.spend(list.groups.size(), stop_);
    byte_rate_.spend(list.bytes.size(), stop_);
    overwrite_counter_.count_keys(list);
    pipeline_.send(std::move(list));
    if (pacing_.replicas == 0 && pacing_.pause.count() == 0) return;
    pipeline_.drain();
    if (pacing_.replicas > 0) pipeline_.wait_for_replicas(pacing_.replicas, pacing_.replica_timeout_ms);
    stop_.sleep(pacing_.pause);
  }
  void drain() override { pipeline_.drain(); }

 private:
  Pacing pacing_;
  const Stop& stop_;
  RateLimit rate_;
  RateLimit byte_rate_;
  OverwriteCounter overwrite_counter_;
  target::Pipeline pipeline_;
};

class RespSink : public CommandSink {
 public:
  explicit RespSink(io::ByteSink& out) : out_(out) {}

  void send(CommandList list) final {
    for (std::size_t index = 0; index < list.groups.size(); ++index) {
      if (const std::uint32_t db = list.groups[index].db; std::exchange(db_, db) != db) {
        resp::begin_command(bytes_, 2);
        resp::write_argument(bytes_, "SELECT");
        resp::write_argument(bytes_, db);
      }
      list.append_to(bytes_, index);
    }
    write(bytes_.view(), out_);
    bytes_.clear();
    for (const CommandList::Group& group : list.groups) handler()(group, {});
  }

 private:
  virtual void write(PaddedView commands, io::ByteSink& out) { out.write(commands); }

  io::ByteSink& out_;
  Buffer bytes_;
  std::uint32_t db_ = 0;
};

class PreviewSink final : public RespSink {
 public:
  using RespSink::RespSink;

 private:
  void write(PaddedView commands, io::ByteSink& out) override {
    constexpr std::size_t kMostWords = 64;
    for (resp::Command command; left_ > 0 && command.parse(commands); --left_) {
      std::string line;
      for (std::size_t index = 0; index < std::min(command.size(), kMostWords); ++index) {
        const std::string word = printable_key(command.view(index));
        const bool is_plain = !word.empty() && word.find_first_of(" \\'") == std::string::npos;
        line += fmt::format("{0}{1}{2}{1}", index > 0 ? " " : "", is_plain ? "" : "\"", word);
      }
      out.write(line + (command.size() > kMostWords ? " ...\n" : "\n"));
      commands = commands.slice(command.stored().size(), commands.size() - command.stored().size());
    }
  }

  int left_ = 20;
};

}  // namespace

std::unique_ptr<CommandSink> send_to_target(target::Destination& destination, const Pacing& pacing,
                                            flow::Tally& tally) {
  check_loss_detection(destination.client());
  return std::make_unique<TargetSink>(destination, pacing, tally);
}

std::unique_ptr<CommandSink> write_as_resp(io::ByteSink& out) { return std::make_unique<RespSink>(out); }

std::unique_ptr<CommandSink> show_first_commands(io::ByteSink& out) {
  return std::make_unique<PreviewSink>(out);
}

}  // namespace rdbkit::rows
