#include "table_layout.h"

#include "column_names.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

constexpr std::size_t kSampleRecords = 100;

// One way to read the file, and what speaks for it.
struct Candidate {
  TableLayout layout;
  std::size_t names_found = 0;
  bool has_even_rows = false;
  bool has_header = false;

  [[nodiscard]] auto merit() const {
    return std::tuple(names_found, has_even_rows, kSampleRecords - layout.titles);
  }
};

std::size_t count_names(const Cells& row, const std::vector<std::string>& wanted) {
  return static_cast<std::size_t>(std::ranges::count_if(wanted, [&](const std::string& name) {
    return std::ranges::count(row.list, loose_name(name),
                              [](const Cells::Cell& cell) { return loose_name(cell.text); }) > 0;
  }));
}

// The header has the most of the wanted names, and more cells than all above it. Without any of those names,
// it is the first row with two cells.
std::size_t find_header(const std::vector<Cells>& rows, const std::vector<std::string>& wanted) {
  std::optional<std::size_t> header;
  std::size_t most_names = 0;
  std::size_t widest = 0;
  for (std::size_t index = 0; index < rows.size(); ++index) {
    const std::size_t filled = rows[index].filled();
    if (filled <= widest) continue;
    const std::size_t names = count_names(rows[index], wanted);
    if (!header || names > most_names || (most_names == 0 && widest == 1)) header = index;
    most_names = std::max(most_names, names);
    widest = filled;
  }
  return header.value_or(rows.size());
}

Candidate try_out(const std::string& delimiter, PaddedView text, bool is_all, const ReadSettings& settings) {
  const TableSettings& table = settings.table;
  Candidate candidate = {{CellCutter(table, delimiter), std::nullopt, table.skipped_lines.value_or(0)}};
  TableLayout& layout = candidate.layout;
  Arena arena;
  std::vector<Cells> rows;
  for (Cells cells; rows.size() < kSampleRecords && !text.empty(); rows.push_back(cells)) {
    const std::size_t size = layout.cutter.cut(text, is_all, cells, arena);
    if (size == 0) break;
    text = text.slice(size, text.size() - size);
  }

  std::size_t width = table.fields.size();
  if (table.has_header) {
    const bool is_placed = table.header_line || layout.first_record_index > 0;
    const std::uint64_t header = is_placed ? table.header_line.value_or(layout.first_record_index - 1)
                                           : find_header(rows, settings.wanted_fields);
    layout.header_index = header;
    layout.first_record_index = std::max(layout.first_record_index, header + 1);
    candidate.has_header = header < rows.size() || rows.size() == kSampleRecords;
    if (header >= rows.size()) return candidate;
    width = rows[header].list.size();
    candidate.names_found = count_names(rows[header], settings.wanted_fields);
    for (std::size_t index = 0; index < header && !is_placed; ++index)
      layout.titles += rows[index].filled() > 0 ? 1U : 0U;
  }
  std::ptrdiff_t votes = 0;
  for (std::size_t index = layout.first_record_index; index < rows.size(); ++index) {
    if (rows[index].filled() > 0) votes += rows[index].list.size() == width ? 1 : -1;
  }
  candidate.has_even_rows = width > 1 && votes >= 0;
  candidate.has_header = !rows.empty();
  return candidate;
}

std::vector<std::string> delimiters_to_try(const ReadSettings& settings) {
  if (settings.type == FileType::fixed) return {""};
  if (settings.table.delimiter) return {*settings.table.delimiter};
  std::vector<std::string> delimiters = {",", ";", "\t", "|"};
  std::iter_swap(delimiters.begin(), std::ranges::find(delimiters, usual_delimiter(settings.type)));
  return delimiters;
}

}  // namespace

std::optional<TableLayout> find_layout(PaddedView text, bool is_all, const ReadSettings& settings) {
  std::vector<Candidate> candidates;
  for (const std::string& delimiter : delimiters_to_try(settings))
    candidates.push_back(try_out(delimiter, text, is_all, settings));
  const auto best = std::ranges::max_element(candidates, {}, &Candidate::merit);
  if (!best->has_header && !is_all) return std::nullopt;
  if (best == candidates.begin()) return best->layout;
  const auto rival = std::ranges::find(best + 1, candidates.end(), best->merit(), &Candidate::merit);
  if (rival == candidates.end()) return best->layout;
  // Nothing speaks for any of them.
  if (!best->has_even_rows) return best->layout;
  fail(ErrorKind::corrupt, "both \"{}\" and \"{}\" could be the delimiter; name it with --delimiter",
       best->layout.cutter.delimiter(), rival->layout.cutter.delimiter());
}

}  // namespace rdbkit::rows
