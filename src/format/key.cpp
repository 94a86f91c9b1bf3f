// `"key"` on each line.

#include "formats.h"
#include "formatter.h"
#include "rdbkit/format/quoter.h"

namespace rdbkit::format {
namespace {

class KeyFormatter final : public Formatter {
 public:
  using Formatter::Formatter;

 private:
  flow::Fate write_key(const rdb::Record& key, const rdb::Piece& /*piece*/) override {
    quoter_.write(out(), key.key);
    out().push('\n');
    return flow::Fate::written;
  }

  Quoter quoter_ = Quoter::for_csv(settings());
};

}  // namespace

std::unique_ptr<flow::Output> open_key(const Context& context) {
  return std::make_unique<SimpleOutput<KeyFormatter>>(context);
}

}  // namespace rdbkit::format
