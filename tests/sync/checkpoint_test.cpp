#include "sync/state/checkpoint.h"

#include <gmock/gmock.h>

#include "rdbkit/base/key_name.h"
#include "sync/state/stored_fields.h"

namespace rdbkit::sync {
namespace {

// Users' targets hold these bytes, so every release must read them.
std::string encode_positional(const std::string& version, const std::vector<std::string>& later_fields) {
  std::vector<std::string> fields = {version,      "7",   "42",   "1",   "hash",          "3",
                                     "0-9 20-20 ", "abc", "1000", "5",   "1700000000000", "12",
                                     "1",          "0",   "1",    "0 5", "5460 16383"};
  fields.insert(fields.end(), later_fields.begin(), later_fields.end());
  fields.push_back(std::string("\5\0\0\0\0\0\0\0", 8) + "a\r\nkey");
  std::string stored = fmt::format("*{}\r\n", fields.size());
  for (const std::string& field : fields) stored += fmt::format("${}\r\n{}\r\n", field.size(), field);
  return stored;
}

void expect_version_1_fields(const Checkpoint& checkpoint) {
  EXPECT_EQ(checkpoint.run, 7);
  EXPECT_EQ(checkpoint.sequence, 42);
  EXPECT_EQ(checkpoint.phase, Checkpoint::Phase::streaming);
  EXPECT_EQ(checkpoint.rules_hash, "hash");
  EXPECT_EQ(checkpoint.shard_count, 3);
  EXPECT_EQ(checkpoint.slots.count(), 11);
  EXPECT_EQ(checkpoint.position.replid, "abc");
  EXPECT_EQ(checkpoint.position.offset, 1000);
  EXPECT_EQ(checkpoint.position.db, 5);
  EXPECT_EQ(checkpoint.position.last_write_offset, 1000);
  EXPECT_EQ(checkpoint.ran_after_ms, 1'700'000'000'000);
  EXPECT_EQ(checkpoint.source_version, 12);
  EXPECT_TRUE(checkpoint.has_ttls);
  EXPECT_FALSE(checkpoint.has_field_ttls);
  EXPECT_TRUE(checkpoint.target_was_empty);
  EXPECT_THAT(checkpoint.source_dbs, testing::ElementsAre(0, 5));
  EXPECT_THAT(checkpoint.copy_slots, testing::ElementsAre(5460, 16383));
}

TEST(Checkpoint, ReadsVersion1) {
  const Checkpoint checkpoint = Checkpoint::decode(encode_positional("1", {}));
  expect_version_1_fields(checkpoint);
  ASSERT_EQ(checkpoint.inline_dirty_keys.size(), 1);
  EXPECT_EQ(KeyName::decode(checkpoint.inline_dirty_keys[0]), (KeyName{5, "a\r\nkey"}));
  EXPECT_EQ(checkpoint.encode(), Checkpoint::decode(encode_positional("2", {"0", "0", "0"})).encode());
}

TEST(Checkpoint, ReadsVersion2) {
  const Checkpoint checkpoint = Checkpoint::decode(encode_positional("2", {"900", "4", "17"}));
  expect_version_1_fields(checkpoint);
  EXPECT_EQ(checkpoint.unanswered_bytes, 900);
  EXPECT_EQ(checkpoint.unanswered_db, 4);
  EXPECT_EQ(checkpoint.target_failures, 17);
  EXPECT_EQ(checkpoint.inline_dirty_keys.size(), 1);
}

TEST(Checkpoint, ReadsAndWritesVersion3) {
  std::vector<std::string> fields = {"3"};
  for (const std::string_view field :
       split("chunk=2000,copies=5460 16383,db=5,dbs=0 5,failures=17,field_ttls=0,last_write=1000,offset=1000,"
             "phase=1,ran_after=1700000000000,replid=abc,rules=hash,run=7,sequence=42,shards=3,"
             "slots=0-9 20-20 ,target=id,ttls=1,unanswered=900,unanswered_db=4,version=12,was_empty=1",
             ",="))
    fields.emplace_back(field);
  const std::string stored = encode_list(fields);
  fields.insert(fields.end(), {"unknown_field", "ignored"});
  const Checkpoint checkpoint = Checkpoint::decode(encode_list(fields));
  expect_version_1_fields(checkpoint);
  EXPECT_EQ(checkpoint.position.chunk_offset, 2000);
  EXPECT_EQ(checkpoint.target_identity, "id");
  EXPECT_EQ(checkpoint.encode(), stored);
}

TEST(Checkpoint, RejectsTruncatedInputAndLaterVersions) {
  const std::string version_2 = encode_positional("2", {"900", "4", "17"});
  for (const std::string& stored : {version_2, Checkpoint::decode(version_2).encode()}) {
    for (std::size_t size = 0; size < stored.size(); ++size)
      EXPECT_THROW(static_cast<void>(Checkpoint::decode(stored.substr(0, size))), Error) << size;
  }
  EXPECT_THROW(static_cast<void>(Checkpoint::decode(encode_positional("2", {}))), Error);
  EXPECT_THROW(static_cast<void>(Checkpoint::decode(encode_list({"4", "run", "7"}))), Error);
}

}  // namespace
}  // namespace rdbkit::sync
