// Dumps with all their encodings, and AOFs, through every format and for several servers.

#include "fuzz.h"
#include "rdbkit/flow/driver.h"
#include "rdbkit/format/format.h"
#include "rdbkit/rows/export.h"
#include "rdbkit/source/inputs.h"

void rdbkit::fuzz::run(PaddedView input) {
  const std::size_t kind = take_choice(input, format::formats().size() + 1);
  const std::size_t server = take_choice(input, kServers.size() + 1);
  format::Settings settings;
  settings.allow_loss = settings.replace = true;
  if (server > 0) settings.target = {rdb::Dialect::of_server(kServers.at(server - 1)), false};
  rows::ExportSettings exporting;
  exporting.warn = [](const std::string& /*text*/) {};
  exporting.type = server % 2 == 0 ? rows::FileType::json : rows::FileType::xml;

  Stop stop;
  io::Spool spool("/tmp", limits::kMiB * 64, stop);
  NullSink sink;
  source::Input file;
  file.file = as_file(input);
  source::Inputs inputs({file}, {spool, stop});
  const auto output = kind < format::formats().size() ? format::formats()[kind].open({settings, sink, spool})
                                                      : open_export(exporting, sink);
  flow::Tally tally;
  flow::run({*inputs.read(), stop}, *output, tally);
}
