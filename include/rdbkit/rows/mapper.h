#pragma once

#include "rdbkit/convert/target.h"
#include "rdbkit/rows/recipe.h"
#include "rdbkit/target/pipeline.h"

namespace rdbkit::rows {

class CommandWriter;

/// What a mapper leaves out or doubts, beside the bad records.
struct Remarks {
  rdb::LossCounts losses;
  /// By what is to be said of them: how many records, and the line of the first.
  std::map<std::string_view, std::pair<std::uint64_t, std::uint64_t>> records;

  void note(std::string_view text, std::uint64_t line) {
    ++records.try_emplace(text, 0, line).first->second.first;
  }
};

/// Turns records into commands, for one thread.
class Mapper {
 public:
  virtual ~Mapper() = default;

  /// Changes and drops records, and marks the bad ones.
  virtual void prepare(Rows& /*rows*/) {}
  /// Returns the record's fate, for the case that it needs no command. Throws an Error if it is bad.
  virtual flow::Fate write(const Row& row, Arena& arena, CommandWriter& out, Remarks& remarks) = 0;
};

/// What all the mappers of one job share.
class Mapping {
 public:
  virtual ~Mapping() = default;

  /// `columns` are the input's, if its records share any. Throws a usage Error for a field that they lack.
  [[nodiscard]] virtual std::unique_ptr<Mapper> make_mapper(const std::vector<std::string>* columns) = 0;
  [[nodiscard]] virtual std::vector<std::string> wanted_fields() const { return {}; }
  /// Whether one mapper must see all records, in order.
  [[nodiscard]] virtual bool is_serial() const { return false; }
  /// Told of each record in order, and with nullptr of the end of a file. Throws an Error if they do not fit
  /// together.
  virtual void review(const Row* /*row*/) {}
};

/// Throws a usage Error if the recipe is wrong. `destination` is needed only for its set filters. Both must
/// outlive the mapping.
[[nodiscard]] std::unique_ptr<Mapping> map_by_recipe(
    const Recipe& recipe, const std::function<target::Destination&()>& destination);

/// For the records of an export, each of which is a key.
struct DumpImportSettings {
  convert::Target target;
  std::uint32_t db = 0;
  /// Whether values are added to those that the keys have.
  bool merges = false;
  bool drops_stream_ids = false;
};

[[nodiscard]] std::unique_ptr<Mapping> map_exported_keys(const DumpImportSettings& settings);

}  // namespace rdbkit::rows
