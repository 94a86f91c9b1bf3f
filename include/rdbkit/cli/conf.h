#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/environment.h"
#include "rdbkit/cli/command_line.h"

namespace rdbkit::cli {

/// The settings of `redis-rdb-cli.conf`, with those of `--set` on top. A missing or empty value means the
/// default. The getters throw an Error that says where a bad value was set.
class Conf {
 public:
  /// Reads the file named by `--conf` or RDBKIT_CONF, else the one in `../conf` beside the program or in
  /// /etc/rdbkit.
  explicit Conf(const Arguments& arguments);

  [[nodiscard]] static std::span<const std::string_view> known_keys();

  [[nodiscard]] const std::optional<std::string>& path() const { return path_; }
  [[nodiscard]] const std::vector<std::string>& warnings() const { return warnings_; }

  [[nodiscard]] std::optional<std::string> text(std::string_view key) const;
  [[nodiscard]] bool flag(std::string_view key, bool otherwise) const;
  [[nodiscard]] std::int64_t number(std::string_view key, std::int64_t otherwise, std::int64_t least) const;
  [[nodiscard]] char character(std::string_view key, char otherwise) const;
  /// One of `choices`, in lower case. The first is the default.
  [[nodiscard]] std::string_view choice(std::string_view key,
                                        std::initializer_list<std::string_view> choices) const;
  [[noreturn]] void reject(std::string_view key, std::string_view expected) const;

 private:
  struct Setting {
    std::string value;
    std::string origin;
    bool from_command_line = false;
  };

  void read_file(const std::string& path);
  void apply(const std::string& assignment);

  std::optional<std::string> path_;
  std::map<std::string, Setting, std::less<>> settings_;
  std::vector<std::string> warnings_;
};

}  // namespace rdbkit::cli
