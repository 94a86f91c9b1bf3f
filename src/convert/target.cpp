#include "rdbkit/convert/target.h"

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::convert {

void Target::lose(rdb::Loss loss, rdb::LossCounts& losses, std::uint64_t count) const {
  if (!allow_loss) {
    const bool too_late = loss == rdb::Loss::field_ttl && dialect.has_field_ttls();
    const bool needs_module =
        !dialect.has_modules &&
        (loss == rdb::Loss::module_value || loss == rdb::Loss::module_aux || loss == rdb::Loss::key_metadata);
    fail(ErrorKind::loss, "{} cannot hold {}{}; --allow-loss leaves them out and counts them{}", dialect.name,
         info_of(loss).plural, too_late ? " after the year 4199" : "",
         needs_module ? "; --keep-modules says that the server has the modules" : "");
  }
  losses[loss] += count;
}

void Target::lose(const rdb::LossCounts& lost, rdb::LossCounts& losses) const {
  lost.for_each([&](rdb::Loss loss, std::uint64_t count) { lose(loss, losses, count); });
}

bool Target::admits_library(std::string_view code, rdb::LossCounts& losses) const {
  if (dialect.can_load_library(code)) return true;
  if (dialect.has_libraries() && !allow_loss) {
    fail(ErrorKind::loss,
         "{} cannot load the function library \"{}\", which needs Valkey's `server` API or scripting engine; "
         "--allow-loss leaves it out and counts it",
         dialect.name, printable_key(rdb::library_name(code)));
  }
  lose(rdb::Loss::library, losses);
  return false;
}

bool Target::admits_converted(const rdb::Record& key, rdb::LossCounts& losses) const {
  if (const std::optional<rdb::Loss> loss = dialect.lacks(key.type)) {
    lose(*loss, losses);
    return false;
  }
  if (key.has_metadata() && !dialect.has_key_metadata()) lose(rdb::Loss::key_metadata, losses);
  return true;
}

}  // namespace rdbkit::convert
