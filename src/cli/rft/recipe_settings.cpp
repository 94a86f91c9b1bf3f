#include <cmath>

#include "rdbkit/base/text.h"
#include "settings.h"

namespace rdbkit::cli::rft {
namespace {

using rows::CommandSettings;

rows::Recipe::Assignments assignments(const Arguments& arguments, std::string_view option,
                                      std::string_view form) {
  rows::Recipe::Assignments pairs;
  for (const std::string& word : arguments.values(option)) {
    const std::size_t equals = word.find('=');
    if (equals == std::string::npos || equals == 0) fail_value(option, word, form);
    pairs.emplace_back(trim(word.substr(0, equals)), word.substr(equals + 1));
  }
  return pairs;
}

rows::Joining embulks_member(const Arguments& arguments) {
  return {std::nullopt, arguments.list("members"), arguments.value("appender").value_or("-"), true,
          arguments.has("md5")};
}

std::optional<std::int64_t> duration(const Arguments& arguments, std::string_view name,
                                     std::int64_t unit_ms) {
  const std::optional<std::uint64_t> number = arguments.number(name);
  if (!number) return std::nullopt;
  if (*number > static_cast<std::uint64_t>(INT64_MAX / unit_ms))
    fail_value(name, arguments.required(name), "a time that fits in 64 bits");
  return static_cast<std::int64_t>(*number) * unit_ms;
}

void read_expiry(const Arguments& arguments, CommandSettings& command) {
  const std::string ttl = arguments.value("ttl").value_or("");
  const bool is_constant = !ttl.empty() && ttl.find_first_not_of("0123456789") == std::string::npos;
  command.ttl = is_constant || ttl.empty() ? arguments.value("ttl-field") : ttl;
  command.default_ttl_ms =
      is_constant ? duration(arguments, "ttl", 1) : duration(arguments, "ttl-default", 1000);
  command.is_absolute = arguments.has("abs");
  if (command.is_absolute && !command.ttl && !is_constant)
    fail(ErrorKind::usage, "--abs needs --ttl or --ttl-field");
}

CommandSettings command_of(const CommandLine::Command& given) {
  const Arguments& arguments = given.arguments;
  const std::string separator = arguments.value("separator").value_or(":");
  CommandSettings command;
  command.verb = given.verb;
  command.key = {arguments.value("keyspace"), arguments.list("keys"), separator};
  if (command.needs_member())
    command.member = {arguments.value("member-space"), arguments.list("members"),
                      arguments.value("appender").value_or(separator), false, arguments.has("md5")};
  if (given.verb == "key-set") command.member = embulks_member(arguments);
  if (command.member.empty() && arguments.has("members") && !arguments.has("in-set") &&
      !arguments.has("not-in-set"))
    fail(ErrorKind::usage, "{} has no member; it takes --members only with --in-set or --not-in-set",
         given.verb);
  command.removes_used_fields = arguments.has("remove");
  command.ignores_missing = arguments.has("ignore-missing");
  command.included = arguments.list("include");
  command.excluded = arguments.list("exclude");

  for (const auto& [name, field] : {std::pair("field", &command.field),
                                    {"value", &command.value},
                                    {"score", &command.score},
                                    {"lon", &command.longitude},
                                    {"lat", &command.latitude},
                                    {"path", &command.path},
                                    {"timestamp", &command.timestamp},
                                    {"payload", &command.payload}})
    *field = arguments.value(name);
  command.labels = assignments(arguments, "labels", "NAME=FIELD");

  command.replaces = arguments.has("replace");
  command.format = static_cast<CommandSettings::Format>(arguments.choice("format", {"json", "xml", "raw"}));
  command.root = arguments.value("root");
  command.default_score = arguments.value("score-default");
  if (const auto score = command.default_score;
      score && std::isnan(parse_number<double>(*score).value_or(NAN)))
    fail_value("score-default", *score, "a number");
  command.max_length = arguments.number("maxlen");
  command.trims_roughly = arguments.has("trim");
  read_expiry(arguments, command);
  static_cast<void>(arguments.choice("on-duplicate", {"last", "block", "first", "min", "max", "sum"}));
  command.on_duplicate = upper_case(arguments.value("on-duplicate").value_or("last"));
  command.retention_ms = duration(arguments, "retention", 1);
  command.increments = arguments.has("increment");
  return command;
}

// The member is the command's own, or the one named beside the option, or that of the first command with any.
void add_set_filters(const Arguments& arguments, rows::Joining member, rows::Recipe& recipe) {
  if (member.empty()) member = embulks_member(arguments);
  for (const CommandSettings& command : recipe.commands) {
    if (member.empty()) member = command.member;
  }
  for (const std::string_view option : {"in-set", "not-in-set"}) {
    if (!arguments.has(option)) continue;
    if (member.empty())
      fail(ErrorKind::usage, "--{} needs --members, the fields that make a record's member", option);
    recipe.set_filters.push_back({arguments.required(option), option == "in-set", member});
  }
}

}  // namespace

std::optional<char> decimal_separator_of(const Arguments& arguments) {
  if (!arguments.has("decimal-separator")) return std::nullopt;
  return arguments.choice("decimal-separator", {".", ","}) == 0 ? '.' : ',';
}

rows::Recipe recipe_of(const CommandLine& line) {
  const Arguments& arguments = line.job;
  rows::Recipe recipe;
  recipe.variables = assignments(arguments, "var", "NAME=EXPRESSION");
  recipe.expressions = assignments(arguments, "proc", "FIELD=EXPRESSION");
  recipe.regexes = assignments(arguments, "regex", "FIELD=PATTERN");
  recipe.filters = arguments.list("filter");
  recipe.date_format = arguments.value("date-format").value_or(recipe.date_format);
  recipe.decimal_separator = decimal_separator_of(arguments);
  for (const CommandLine::Command& command : line.commands) recipe.commands.push_back(command_of(command));
  add_set_filters(arguments, {}, recipe);
  for (std::size_t index = 0; index < line.commands.size(); ++index)
    add_set_filters(line.commands[index].arguments, recipe.commands[index].member, recipe);
  return recipe;
}

}  // namespace rdbkit::cli::rft
