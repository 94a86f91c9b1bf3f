#pragma once

#include "../session.h"
#include "../source_options.h"
#include "rdbkit/rows/location.h"
#include "rdbkit/rows/reader.h"
#include "rdbkit/rows/recipe.h"
#include "words.h"

/// From rft's options to checked settings. All throw a usage Error that names the option.
namespace rdbkit::cli::rft {

struct Server {
  net::Uri uri;
  /// Unset if the user has named none.
  std::optional<std::uint32_t> db;
};

/// `usual` is where it is if no option says so.
[[nodiscard]] Server server_of(Session& session, Side side, const net::Endpoint& usual = {"127.0.0.1", 6379});

[[nodiscard]] std::optional<char> decimal_separator_of(const Arguments& arguments);
[[nodiscard]] rows::Recipe recipe_of(const CommandLine& line);

[[nodiscard]] rows::FileType file_type_for(const Arguments& arguments, const std::string& location);
/// Without the type, which depends on the file.
[[nodiscard]] rows::ReadSettings read_settings(const Arguments& arguments);
[[nodiscard]] rows::StoreSettings store_settings(const Arguments& arguments);

/// An option's value, where `\t`, `\r` and `\n` stand for those characters.
[[nodiscard]] std::optional<std::string> unescaped_value(const Arguments& arguments, std::string_view name);

}  // namespace rdbkit::cli::rft
