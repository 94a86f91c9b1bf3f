#include "rdbkit/resp/command.h"

#include <gtest/gtest.h>

#include "rdbkit/resp/command_cutter.h"

namespace rdbkit::resp {
namespace {

constexpr std::string_view kCommand = "*3\r\n$3\r\nSET\r\n$0\r\n\r\n$12\r\n*1\r\n$2\r\n12\r\n\r\n";

TEST(Command, IsWholeOnlyWithItsLastByte) {
  const Buffer bytes(kCommand);
  Command command;
  for (std::size_t size = 0; size < kCommand.size(); ++size)
    EXPECT_FALSE(command.parse(bytes.view().slice(0, size))) << size;
  ASSERT_TRUE(command.parse(bytes.view()));
  EXPECT_EQ(command.view(2), "*1\r\n$2\r\n12\r\n");
}

TEST(CommandCutter, FindsTheEndsInChunksOfAnySize) {
  const std::string bytes = std::string(kCommand).append(kCommand);
  for (std::size_t step = 1; step <= bytes.size(); ++step) {
    CommandCutter cutter;
    std::size_t count = 0;
    for (std::size_t at = 0; at < bytes.size(); at += step)
      count += cutter.count(std::string_view(bytes).substr(at, step));
    EXPECT_EQ(count, 2) << step;
    EXPECT_TRUE(cutter.is_between_commands());
  }
}

}  // namespace
}  // namespace rdbkit::resp
