#include "rdbkit/base/error.h"

#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include "rdbkit/base/text.h"

namespace rdbkit {

namespace {

// A URI that was given in the wrong place ends up in a message as a file name or a bad value.
std::string without_secrets(std::string_view text) {
  const std::size_t start = text.find("://");
  if (start == std::string_view::npos || text.find_first_of("@?", start) == std::string_view::npos)
    return std::string(text);
  const std::size_t end = std::min(text.size(), text.find_first_of(" \"", text.find_last_of("@?")));
  return fmt::format("{}://...{}", text.substr(0, start), text.substr(end));
}

}  // namespace

std::string_view name_of(ErrorKind kind) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"io", "truncated", "corrupt", "unsupported", "loss", "duplicate", "link", "refused", "too_few_keys",
       "exists", "different", "no_resume", "config", "usage", "interrupted", "closed_pipe"});
  return kNames.at(std::to_underlying(kind));
}

Error::Error(ErrorKind kind, std::string_view cause, const Place& place)
    : kind_(kind), cause_(printable(without_secrets(cause))), message_(cause_) {
  add_place(place);
}

void Error::locate(const Place& place) {
  if (kind_ == ErrorKind::io || kind_ == ErrorKind::link || kind_ == ErrorKind::refused ||
      kind_ == ErrorKind::interrupted || kind_ == ErrorKind::closed_pipe)
    return;
  add_place(place);
}

void Error::add_place(const Place& place) {
  if (!source_ && place.source) source_ = printable(*place.source);
  if (!offset_) offset_ = place.offset;
  if (!db_) db_ = place.db;
  if (!key_ && place.key) key_ = printable_key(*place.key);

  message_.clear();
  if (source_) message_ += fmt::format("{}: ", *source_);
  if (offset_) message_ += fmt::format("offset {}: ", *offset_);
  if (db_) message_ += fmt::format("db {}{} ", *db_, key_ ? ',' : ':');
  if (key_) message_ += fmt::format("key \"{}\": ", *key_);
  message_ += cause_;
}

Error Error::with_advice(std::string_view advice) const {
  Error longer = *this;
  longer.cause_ += advice;
  longer.message_ += advice;
  return longer;
}

void fail_system(std::string_view action, std::string_view name) {
  const int code = errno;
  throw Error(code == EPIPE ? ErrorKind::closed_pipe : ErrorKind::io,
              fmt::format("cannot {} {}: {}", action, name, std::generic_category().message(code)));
}

}  // namespace rdbkit
