#pragma once

#include <fmt/format.h>

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "rdbkit/base/slot.h"
#include "rdbkit/base/text.h"
#include "rdbkit/rdb/dialect.h"

/// The encoding of a job's state on the target.
namespace rdbkit::sync {

/// Throws the no_resume Error for state that cannot be read.
[[noreturn]] void fail_stored_state();

/// A RESP array of strings.
[[nodiscard]] std::string encode_list(const std::vector<std::string>& items);
[[nodiscard]] std::vector<std::string> decode_list(std::string_view encoded);

template <typename Number>
[[nodiscard]] Number decode_number(std::string_view text) {
  const std::optional<Number> number = parse_number<Number>(text);
  if (!number) fail_stored_state();
  return *number;
}

/// Numbers are separated by spaces.
template <typename Number>
[[nodiscard]] std::vector<Number> decode_numbers(std::string_view text) {
  std::vector<Number> numbers;
  for (const std::string_view part : split(text, " ")) numbers.push_back(decode_number<Number>(part));
  return numbers;
}

[[nodiscard]] std::string encode_slots(const SlotSet& slots);
[[nodiscard]] SlotSet decode_slots(std::string_view text);
[[nodiscard]] std::string encode_losses(const rdb::LossCounts& losses);
[[nodiscard]] rdb::LossCounts decode_losses(std::string_view text);

/// Version 3 of every record: a list of the version, then names and values. A missing field is empty or 0 and
/// an unknown one is ignored, so that a later release can add fields.
class StoredFields {
 public:
  static constexpr std::string_view kVersion = "3";

  StoredFields() = default;
  explicit StoredFields(const std::vector<std::string>& list);
  [[nodiscard]] std::string encode() const;

  void set(const std::string& name, std::string text) { values_[name] = std::move(text); }
  template <std::integral Number>
  void set(const std::string& name, Number number) {
    set(name, std::to_string(number));
  }

  [[nodiscard]] std::string get_text(const std::string& name) const;
  template <typename Number = std::uint64_t>
  [[nodiscard]] Number get_number(const std::string& name) const {
    return values_.contains(name) ? decode_number<Number>(get_text(name)) : 0;
  }
  [[nodiscard]] bool get_flag(const std::string& name) const { return get_number(name) != 0; }

 private:
  std::map<std::string, std::string> values_;
};

/// 16 hexadecimal digits, which are the same in every release.
[[nodiscard]] std::string compute_short_hash(std::vector<std::string> parts);

}  // namespace rdbkit::sync
