#include "rdbkit/verify/sides.h"

#include <utility>

#include "rdbkit/cluster/survey.h"
#include "rdbkit/filter/target_selector.h"
#include "rdbkit/flow/each_record.h"
#include "rdbkit/net/locate.h"

namespace rdbkit::verify {
namespace {

using filter::Rules;
using rdb::Record;
using SharedSelector = std::shared_ptr<const flow::Selector>;

// For rvt, which also accepts a B that was never renamed.
class SecondSideSelector final : public flow::Selector {
 public:
  explicit SecondSideSelector(const Rules& rules) : unrenamed_(rules), renamed_(filter::KeyScope(rules)) {}

  [[nodiscard]] std::unique_ptr<Selector> clone() const override {
    return std::make_unique<SecondSideSelector>(*this);
  }

  std::optional<flow::Fate> judge(const Record& key, const rdb::DumpInfo& source) override {
    const std::optional<flow::Fate> fate = unrenamed_.judge(key, source);
    return fate == flow::Fate::filtered && unrenamed_.rules().renames() ? renamed_.judge(key, source) : fate;
  }
  void rename(Record& /*record*/, Arena& /*arena*/) const override {}

 private:
  filter::KeyScope unrenamed_;
  filter::TargetSelector renamed_;
};

SharedSelector make_side_selector(Role role, Rules rules) {
  rules.drops_internal_keys = true;
  if (role == Role::a) return std::make_shared<filter::KeyScope>(rules);
  if (role == Role::b) return std::make_shared<SecondSideSelector>(rules);
  return std::make_shared<filter::TargetSelector>(filter::KeyScope(rules));
}

flow::Passes receive(const source::Origin& origin, const SharedSelector& selector, const Means& means,
                     source::ScanChoice choice = {}) {
  source::Environment environment = means.environment;
  environment.choice = std::move(choice);
  std::shared_ptr<source::Inputs> inputs;
  const auto* const uri = std::get_if<net::Uri>(&origin);
  net::retry(uri != nullptr ? uri->link : net::LinkSettings(), environment.stop, [&] {
    inputs = std::make_shared<source::Inputs>(std::vector{origin}, means.base_only, environment);
    inputs->connect();
    inputs->keep(source::Inputs::Keep::pipes_too);
  });
  return {[inputs, selector] { return inputs->read(); }, selector.get(), means.drive};
}

// `rules` tell what the listed keys are called on the server.
flow::Passes fetch(const net::Uri& uri, const io::KeyList& keys, const Rules& rules,
                   const SharedSelector& selector, const Means& means) {
  const auto list = [&keys, rules](std::uint64_t db, const std::function<void(std::string_view)>& handler) {
    filter::KeyScope scope(rules);
    if (!scope.covers_db(db)) return;
    keys.for_each([&, wanted_db = scope.map_db(db)](std::uint64_t listed_db, std::string_view key) {
      if (listed_db == wanted_db) std::ranges::for_each(scope.find_source_keys(key), handler);
    });
  };
  return receive(uri, selector, means, {.keys = list});
}

}  // namespace

Side open_side(source::Origin origin, Role role, const Rules& rules, const Means& means, bool finds_cluster) {
  const SharedSelector selector = make_side_selector(role, rules);
  auto* const uri = std::get_if<net::Uri>(&origin);
  if (uri == nullptr) return {receive(origin, selector, means)};

  if (finds_cluster)
    net::retry(uri->link, means.environment.stop,
               [&] { *uri = cluster::recognised(*uri, means.environment.stop); });
  Side side;
  try {
    side.keys = receive(origin, selector, means);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    uri->link.scans = !uri->link.scans;
    side.keys = receive(origin, selector, means);
  }
  side.read_again = [uri = *uri, rules = role == Role::a ? rules : Rules(), selector,
                     &means](const io::KeyList& keys) { return fetch(uri, keys, rules, selector, means); };
  return side;
}

Side fetch_side(const net::Uri& uri, const flow::Passes& wanted, const Means& means) {
  io::KeyList keys(means.environment.spool);
  flow::EachRecord lister([&](const flow::Batch& /*batch*/, const Record& record, flow::Tally& /*tally*/) {
    if (record.kind == Record::Kind::key) keys.add(record.db, record.key);
  });
  wanted.run("listing", lister);
  const auto read = [uri = cluster::recognised(uri, means.environment.stop),
                     &means](const io::KeyList& list) { return fetch(uri, list, {}, nullptr, means); };
  return {read(keys), read};
}

}  // namespace rdbkit::verify
