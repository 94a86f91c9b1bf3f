#pragma once

#include <utility>

#include "rdbkit/filter/key_scope.h"

namespace rdbkit::filter {

/// Selects those of a target's keys that a job covers, and leaves their names unchanged.
class TargetSelector final : public flow::Selector {
 public:
  /// `is_skipped` removes further keys, and is called from any thread.
  explicit TargetSelector(KeyScope scope, std::function<bool(KeyName)> is_skipped = {})
      : scope_(std::move(scope)), is_skipped_(std::move(is_skipped)) {}

  [[nodiscard]] std::unique_ptr<Selector> clone() const override {
    return std::make_unique<TargetSelector>(*this);
  }

  std::optional<flow::Fate> judge(const rdb::Record& key, const rdb::DumpInfo& source) override {
    const KeyName name = {key.db, key.key};
    if (!scope_.covers_target_key(name) || (is_skipped_ && is_skipped_(name))) return flow::Fate::filtered;
    return scope_.filter_content(key, source);
  }
  void rename(rdb::Record& /*record*/, Arena& /*arena*/) const override {}

 private:
  KeyScope scope_;
  std::function<bool(KeyName)> is_skipped_;
};

}  // namespace rdbkit::filter
