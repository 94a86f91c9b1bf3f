// A round has three steps. Hashes of all keys are matched, which leaves suspects. Those are read again for
// their names and summaries, and paired. What then differs is sorted back into the sources' order.
#include "rdbkit/verify/compare.h"

#include <array>
#include <utility>

#include "judgement.h"
#include "rdbkit/base/limits.h"
#include "suspects.h"

namespace rdbkit::verify {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kSortBytes = 12 * limits::kMiB;
constexpr std::uint64_t kRankOfB = std::uint64_t{1} << 63;

// In the sorters, each is followed by the key's name; a Line also by its detail.
struct Sighting {
  Summary summary;
  std::uint64_t db;
  bool is_in_b;
};
struct Line {
  std::uint64_t db;
  std::uint64_t name_size;
  Difference::Kind kind;
};

template <typename Head>
std::string packed(const Head& head, std::string_view rest) {
  std::string bytes(sizeof head, '\0');
  store_le(bytes.data(), head);
  return bytes.append(rest);
}

class Witness final : public SummaryHandler {
 public:
  Witness(io::Sorter& sorter, bool is_b) : sorter_(sorter), is_b_(is_b) {}

  void key(const rdb::Record& key, const Summary& summary) override {
    waiting_.emplace_back(NameHash(key.db, key.key).high, packed(Sighting{summary, key.db, is_b_}, key.key));
  }
  void join() override {
    for (const auto& [hash, bytes] : waiting_) sorter_.add(hash, bytes);
    waiting_.clear();
  }

 private:
  io::Sorter& sorter_;
  bool is_b_;
  std::vector<std::pair<std::uint64_t, std::string>> waiting_;
};

class Round {
 public:
  Round(const std::array<flow::Passes, 2>& sides, Settings& settings, io::Spool& spool)
      : settings_(settings),
        suspects_{Suspects(spool), Suspects(spool)},
        lines_(spool, kSortBytes),
        names_(spool),
        differing_{flow::RankSet(spool), flow::RankSet(spool)} {
    find_suspects(sides[0], sides[1], settings, spool, suspects_[0], suspects_[1]);
    libraries_ = judge(suspects_[0].libraries, suspects_[1].libraries, settings);
    io::Sorter sightings(spool, kSortBytes);
    for (std::size_t side = 0; side < 2; ++side) {
      if (suspects_.at(side).ranks.size() == 0) continue;
      flow::Tally unused;
      summarise(only(suspects_.at(side).ranks, sides.at(side)), "looking closer", settings, unused,
                [&] { return std::make_unique<Witness>(sightings, side == 1); });
    }
    pair_up(sightings);
  }

  [[nodiscard]] bool finds_nothing() const { return names_.size() == 0 && libraries_.empty(); }
  [[nodiscard]] const io::KeyList& names() const { return names_; }
  [[nodiscard]] const flow::Tally& tally(std::size_t side) const { return suspects_.at(side).tally; }
  /// The keys that differ, of one of this round's sides. The round must outlive the result.
  [[nodiscard]] flow::Passes differing(std::size_t side, const flow::Passes& all) {
    return only(differing_.at(side), all);
  }

  void report(const std::function<void(const Difference&)>& handler) {
    for (const auto& [name, detail] : libraries_) handler({Difference::Kind::library, 0, name, detail});
    lines_.drain([&](std::uint64_t /*rank*/, std::string_view bytes) {
      const auto line = load_le<Line>(bytes.data());
      bytes.remove_prefix(sizeof line);
      handler({line.kind, line.db, bytes.substr(0, line.name_size), bytes.substr(line.name_size)});
      return true;
    });
  }

 private:
  using Name = std::pair<std::uint64_t, std::string>;

  static flow::Passes only(flow::RankSet& ranks, const flow::Passes& all) {
    return {[&ranks, open = all.open] { return ranks.only_these(open()); }, all.selector, all.drive};
  }

  void pair_up(io::Sorter& sightings) {
    std::map<Name, std::array<std::vector<Summary>, 2>> group;
    std::uint64_t group_hash = 0;
    const auto close_group = [&] {
      for (const auto& [name, found] : std::exchange(group, {})) judge_name(name, found);
    };
    sightings.drain([&](std::uint64_t hash, std::string_view bytes) {
      if (std::exchange(group_hash, hash) != hash) close_group();
      const auto sighting = load_le<Sighting>(bytes.data());
      group[{sighting.db, std::string(bytes.substr(sizeof sighting))}]
          .at(sighting.is_in_b ? 1 : 0)
          .push_back(sighting.summary);
      return true;
    });
    close_group();
  }

  void judge_name(const Name& name, const std::array<std::vector<Summary>, 2>& found) {
    const std::optional<Finding> finding = judge(found[0], found[1], settings_);
    if (!finding || (settings_.ignores_key && settings_.ignores_key(name.first, name.second))) return;
    names_.add(name.first, name.second);
    lines_.add(found[0].empty() ? kRankOfB | found[1].front().rank : found[0].front().rank,
               packed(Line{name.first, name.second.size(), finding->kind}, name.second + finding->detail));
    for (std::size_t side = 0; side < 2; ++side) {
      for (const Summary& summary : found.at(side)) differing_.at(side).add(summary.rank);
    }
  }

  const Settings& settings_;
  std::array<Suspects, 2> suspects_;
  std::map<std::string, std::string> libraries_;
  io::Sorter lines_;
  io::KeyList names_;
  std::array<flow::RankSet, 2> differing_;
};

}  // namespace

Totals compare(const Side& a, const Side& b, Settings settings, io::Spool& spool, const Stop& stop,
               const std::function<void(const Difference&)>& on_difference) {
  auto round = std::make_unique<Round>(std::array{a.keys, b.keys}, settings, spool);
  Totals totals = {round->tally(0).keys[flow::Fate::written],
                   round->tally(1).keys[flow::Fate::written],
                   {},
                   round->tally(0)};

  // A write may be on its way from one side to the other.
  for (const auto pause : {0ms, 250ms, 750ms}) {
    if (round->finds_nothing() || (!a.read_again && !b.read_again)) break;
    stop.sleep(pause);
    const auto again = [&](std::size_t index, const Side& side) {
      return side.read_again ? side.read_again(round->names()) : round->differing(index, side.keys);
    };
    try {
      round = std::make_unique<Round>(std::array{again(0, a), again(1, b)}, settings, spool);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::refused) throw;
      settings.warn(fmt::format("the differences could not be checked again: {}", error.what()));
      break;
    }
  }
  round->report([&](const Difference& difference) {
    ++totals.differences[difference.kind];
    on_difference(difference);
  });
  return totals;
}

}  // namespace rdbkit::verify
