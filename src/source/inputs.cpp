#include "rdbkit/source/inputs.h"

#include <algorithm>
#include <array>

#include "input_reader.h"
#include "live.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/text.h"
#include "rdbkit/io/read_start.h"

namespace rdbkit::source {

Inputs::Inputs(std::vector<Origin> origins, bool base_only, Environment environment)
    : origins_(std::move(origins)), base_only_(base_only), environment_(std::move(environment)) {
  for (const Origin& origin : origins_) {
    std::vector<Input> files;
    if (const auto* path = std::get_if<std::string>(&origin)) {
      files = find_files(*path, environment_.stop, warnings_);
    } else {
      std::ranges::copy(std::get<net::Uri>(origin).warnings, std::back_inserter(warnings_));
    }
    file_counts_.push_back(0);
    for (Input& input : files) {
      if (base_only_ && input.is_increment) {
        warnings_.push_back(fmt::format("left out the commands in {}", input.name));
        continue;
      }
      input.has_increments = input.has_increments && !base_only_;
      inputs_.push_back(std::move(input));
      ++file_counts_.back();
    }
  }
}

Inputs::Inputs(std::vector<Input> inputs, Environment environment)
    : base_only_(false), environment_(std::move(environment)), inputs_(std::move(inputs)) {}

Inputs::~Inputs() = default;

bool Inputs::may_overlap() const {
  return origins_.size() > 1 || std::ranges::count_if(inputs_, [](const Input& input) {
                                  return input.path && !input.is_increment;
                                }) > 1;
}

void Inputs::connect() {
  std::size_t position = 0;
  for (std::size_t index = 0; index < origins_.size(); ++index) {
    position += file_counts_[index];
    const auto* uri = std::get_if<net::Uri>(&origins_[index]);
    if (uri == nullptr) continue;
    const std::vector<Input>& started =
        live_.emplace_back(std::make_unique<LiveSource>(*uri, environment_))->inputs();
    inputs_.insert(inputs_.begin() + static_cast<std::ptrdiff_t>(position), started.begin(), started.end());
    position += started.size();
  }
}

void Inputs::keep(Keep what) {
  Buffer chunk;
  for (Input& input : inputs_) {
    if (input.file || (!input.arriving && what == Keep::snapshots)) continue;
    const auto bytes = input.open(environment_.stop);
    const std::shared_ptr<io::SpillFile> copy = environment_.spool.create(io::Spool::Use::lasting);
    char* const to = chunk.reserve(limits::kBatchBytes);
    try {
      while (const std::size_t size = bytes->read(to, limits::kBatchBytes)) {
        copy->append({to, size});
        environment_.on_waiting(fmt::format("receiving from {}: {}", input.name, byte_size(copy->end())));
      }
    } catch (Error& error) {
      error.locate({.source = input.name});
      throw;
    }
    input.file = {copy, copy->end()};
    input.arriving.reset();
  }
  finish_live();
}

void Inputs::finish_live() {
  for (const auto& live : live_) std::ranges::copy(live->finish(), std::back_inserter(warnings_));
  // Their threads have ended, as every input has been read.
  live_.clear();
}

std::optional<int> Inputs::newest_version() const {
  std::optional<int> newest;
  for (const Input& input : inputs_) {
    std::optional<int> version = input.version;
    if (!version && input.file) {
      try {
        version = rdb::version_in(io::read_start(*input.open(environment_.stop), rdb::kHeaderBytes));
      } catch (Error& error) {
        error.locate({.source = input.name});
        throw;
      }
    }
    newest = std::max(newest, version);
  }
  return newest;
}

std::unique_ptr<flow::Source> Inputs::read() {
  return std::make_unique<InputReader>(inputs_, base_only_, environment_, [this] {
    finish_live();
    return warnings_;
  });
}

std::unique_ptr<flow::Source> Inputs::read_repeatable() {
  std::vector<Input> repeatable = inputs_;
  std::erase_if(repeatable, [](const Input& input) { return !input.file; });
  return std::make_unique<InputReader>(std::move(repeatable), base_only_, environment_,
                                       [] { return std::vector<std::string>(); });
}

}  // namespace rdbkit::source
