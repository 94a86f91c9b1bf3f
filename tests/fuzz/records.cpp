// rft's files of every type, as records for commands and as an export.

#include "fuzz.h"
#include "rdbkit/rows/import.h"

void rdbkit::fuzz::run(PaddedView input) {
  rows::ReadSettings reading;
  reading.type =
      static_cast<rows::FileType>(take_choice(input, static_cast<std::size_t>(rows::FileType::xml) + 1));
  const std::size_t way = take_choice(input, 4);
  reading.table.has_header = true;
  reading.table.ranges = {{0, 3}, {3, SIZE_MAX}};
  reading.wanted_fields = {"id"};
  reading.groups_repeats = way != 0;
  if (way == 1) {
    reading.table.delimiter = "::";
    reading.table.continuation = "\\";
    reading.table.escape = '\\';
  }
  if (way == 2) reading.encoding = "UTF-16LE";

  rows::Recipe recipe;
  for (const char* verb : {"hset", "set", "key-set", "zadd"}) {
    rows::CommandSettings& command = recipe.commands.emplace_back();
    command.verb = verb;
    command.key.prefix = "k";
    command.member = {std::nullopt, {"id.a"}, "-", true, false};
    if (command.verb == "zadd") command.score = "id";
    if (way == 3) command.format = rows::CommandSettings::Format::xml;
  }
  const convert::Target target = {.dialect = rdb::Dialect::of_server("redis-8.8"), .allow_loss = true};
  const auto mapping = way == 0 ? rows::map_exported_keys({target}) : map_by_recipe(recipe, {});

  Stop stop;
  NullSink out;
  flow::Tally tally;
  import_records(*open_reader(open_source(as_file(input), stop), reading), "",
                 {.mapping = *mapping,
                  .sink = *rows::write_as_resp(out),
                  .stop = stop,
                  .skip_limit = UINT64_MAX,
                  .warn = reading.warn},
                 tally);
}
