#include "rdbkit/net/uri.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "support/support.h"

namespace rdbkit::test {
namespace {

using namespace std::chrono_literals;

TEST(Uri, NamesItsServers) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"redis://db", "db:6379 "},
      {"REDISS://db:7000/0", "db:7000 "},
      {"redis://[::1]:7000/", "[::1]:7000 "},
      {"redis-cluster://a,[::1],b:1", "a:6379 [::1]:6379 b:1 "},
      {"redis-sentinels://:pw@a,b:1?master=m", "a:26379 b:1 "},
      {"redis+unix://me:pw@/run/my%20redis.sock?scanStep=1", "/run/my redis.sock "},
  };
  for (const auto& [text, expected] : cases) {
    std::string names;
    for (const net::Endpoint& endpoint : net::parse_uri(text, {}).endpoints) names += endpoint.name() + " ";
    EXPECT_EQ(names, expected);
  }
}

TEST(Uri, OutranksTheDefaultsOnlyWhereItSaysSomething) {
  net::LinkSettings defaults;
  defaults.credentials.password = "from the environment";
  defaults.scans = true;
  defaults.attempts = 9;
  const net::Uri uri = net::parse_uri(
      "redis://me@db?enableScan=no&readTimeout=5&retries=&scanStep=x&replId=?&typo=1", defaults);
  EXPECT_EQ(uri.link.credentials.user, "me");
  EXPECT_EQ(uri.link.credentials.password, "from the environment");
  EXPECT_FALSE(uri.link.scans);
  EXPECT_EQ(uri.link.read_timeout, 5ms);
  EXPECT_EQ(uri.link.attempts, 9);
  EXPECT_EQ(uri.link.scan_step, defaults.scan_step);
  EXPECT_EQ(uri.warnings.size(), 2);
}

TEST(Uri, IsRefusedWithoutRepeatingItsSecret) {
  for (const std::string_view text :
       {"redis://:secret/x@db", "redis://me:12?secret@db", "redis://me:12/secret@db", "redis://me:secret",
        "redis://db:0", "redis://:secret@", "redis://:secret@a,b", "redis://:secret@db?ssl=maybe",
        "redis+unix://:secret@host/path"}) {
    const std::string message = failure_of([&] { static_cast<void>(net::parse_uri(text, {})); });
    EXPECT_NE(message, "") << text;
    EXPECT_THAT(message, testing::Not(testing::HasSubstr("secret")));
  }
}

}  // namespace
}  // namespace rdbkit::test
