#include "sync/lifecycle.h"

#include <gmock/gmock.h>

#include "support/support.h"
#include "sync/state/job_files.h"

namespace rdbkit::sync {
namespace {

class StartActionTest : public testing::Test {
 protected:
  Checkpoint& add_checkpoint(Checkpoint::Phase phase) {
    Checkpoint& checkpoint = stored.checkpoints.emplace_back().emplace();
    checkpoint.phase = phase;
    checkpoint.rules_hash = compute_rules_hash(settings);
    return checkpoint;
  }
  [[nodiscard]] StartAction choose_action(bool replaces_snapshot = false) const {
    return choose_start_action(stored, settings, source_slots, replaces_snapshot);
  }
  [[nodiscard]] std::optional<ErrorKind> get_error_kind(bool replaces_snapshot = false) const {
    try {
      static_cast<void>(choose_action(replaces_snapshot));
      return std::nullopt;
    } catch (const Error& error) {
      return error.kind();
    }
  }

  StoredJob stored;
  Settings settings{};
  std::vector<SlotSet> source_slots;
};

TEST_F(StartActionTest, DependsOnThePhaseOfEveryShard) {
  EXPECT_EQ(choose_action(), StartAction::load_snapshot);
  add_checkpoint(Checkpoint::Phase::streaming);
  EXPECT_EQ(choose_action(), StartAction::resume);
  EXPECT_EQ(choose_action(true), StartAction::replace_snapshot);
  add_checkpoint(Checkpoint::Phase::loading);
  EXPECT_EQ(choose_action(), StartAction::retry_snapshot);
}

TEST_F(StartActionTest, RejectsChangedRulesUnlessTheJobStartsOver) {
  add_checkpoint(Checkpoint::Phase::streaming);
  settings.rules.patterns = {"user:.*"};
  EXPECT_EQ(get_error_kind(), ErrorKind::config);
  EXPECT_EQ(get_error_kind(true), ErrorKind::config);
  settings.starts_over = true;
  EXPECT_EQ(get_error_kind(), ErrorKind::no_resume);
  EXPECT_EQ(choose_action(true), StartAction::replace_snapshot);
}

TEST_F(StartActionTest, ComparesTheConflictModes) {
  add_checkpoint(Checkpoint::Phase::streaming);
  JobRecord& record = stored.record.emplace();
  record.mode = ConflictMode::skip;
  EXPECT_EQ(get_error_kind(), ErrorKind::config);
  settings.target.on_existing_key = target::OnExisting::replace;
  EXPECT_EQ(choose_action(), StartAction::resume);
  settings.mirrors = true;
  EXPECT_EQ(choose_action(), StartAction::replace_snapshot);
  record.mode = ConflictMode::mirror;
  EXPECT_EQ(choose_action(), StartAction::resume);
}

TEST_F(StartActionTest, CannotResumeAfterResharding) {
  add_checkpoint(Checkpoint::Phase::streaming).slots.set(7);
  source_slots.emplace_back().set(7);
  EXPECT_EQ(choose_action(), StartAction::resume);
  source_slots[0].set(8);
  EXPECT_EQ(get_error_kind(), ErrorKind::no_resume);
}

TEST_F(StartActionTest, CannotResumeWithAMissingOrBrokenCheckpoint) {
  add_checkpoint(Checkpoint::Phase::streaming);
  stored.checkpoints.emplace_back();
  EXPECT_EQ(get_error_kind(), ErrorKind::no_resume);
  stored.checkpoints.pop_back();
  add_checkpoint(Checkpoint::Phase::broken);
  EXPECT_EQ(get_error_kind(), ErrorKind::no_resume);
  EXPECT_EQ(choose_action(true), StartAction::replace_snapshot);
}

std::string get_deletion_error(const DeletionCounts& counts, std::optional<std::uint64_t> max_delete = {}) {
  return test::failure_of([&] { check_deletions(counts, max_delete); });
}

TEST(CheckDeletions, Allows1000KeysOrHalfOfTheCoveredKeysByDefault) {
  EXPECT_EQ(get_deletion_error({.covered = 1000, .deleted = 1000}), "");
  EXPECT_THAT(get_deletion_error({.covered = 1001, .deleted = 1001}),
              testing::HasSubstr("--max-delete 1001"));
  EXPECT_EQ(get_deletion_error({.covered = 4000, .deleted = 2000}), "");
  EXPECT_NE(get_deletion_error({.covered = 4000, .deleted = 2001}), "");
  EXPECT_THAT(get_deletion_error({.covered = 4000, .deleted = 1, .of_other_jobs = 1}),
              testing::HasSubstr("another job"));
}

TEST(CheckDeletions, RequiresMaxDeleteIfTheSourceHasLostItsKeys) {
  const DeletionCounts counts = {.covered = 1, .deleted = 1, .is_source_lost = true};
  EXPECT_THAT(get_deletion_error(counts), testing::HasSubstr("no covered key"));
  EXPECT_EQ(get_deletion_error(counts, 1), "");
}

TEST(CheckDeletions, MaxDeleteReplacesTheDefaultRule) {
  EXPECT_EQ(get_deletion_error({.covered = 5000, .deleted = 5000, .of_other_jobs = 9}, 5000), "");
  EXPECT_THAT(get_deletion_error({.covered = 5000, .deleted = 1}, 0),
              testing::HasSubstr("--max-delete is 0"));
}

TEST(FinishAction, OnRequestWaitsUntilTheTargetIsSynchronized) {
  FinishFacts facts = {.requested_at_ms = 10'000, .synchronized_at_ms = 9999};
  EXPECT_EQ(choose_finish_action(facts), FinishAction::keep_streaming);
  facts.synchronized_at_ms = 10'000;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::finish);
  facts.last_write_ms = 11'000;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::keep_streaming);
  facts.synchronized_at_ms = 12'000;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::finish);
  facts.has_dirty_keys = true;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::keep_streaming);
  facts.last_write_ms = 11'001;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::reject_writes);
}

TEST(FinishAction, WithoutARequestRequiresFiveSecondsWithoutWrites) {
  FinishFacts facts = {
      .requested_at_ms = std::nullopt, .synchronized_at_ms = 15'000, .last_write_ms = 10'000};
  EXPECT_EQ(choose_finish_action(facts), FinishAction::keep_streaming);
  facts.finishes_when_quiet = true;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::finish);
  facts.synchronized_at_ms = 14'999;
  EXPECT_EQ(choose_finish_action(facts), FinishAction::keep_streaming);
}

}  // namespace
}  // namespace rdbkit::sync
