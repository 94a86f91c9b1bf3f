// Delimited and fixed-width files.

#include <set>

#include "column_names.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "readers.h"
#include "table_layout.h"

namespace rdbkit::rows {
namespace {

class TableReader final : public TextReader {
 public:
  using TextReader::TextReader;

  [[nodiscard]] const std::vector<std::string>* columns() const override { return &names_; }

 private:
  struct Column {
    PaddedView name;
    std::size_t position;
  };

  std::size_t parse(PaddedView text, bool is_all, Rows& rows) override {
    if (!layout_) layout_ = find_layout(text, is_all, settings());
    if (!layout_) return 0;
    const TableLayout& layout = *layout_;
    std::size_t at = 0;
    while (at < text.size()) {
      const std::size_t size =
          layout.cutter.cut(text.slice(at, text.size() - at), is_all, cells_, rows.arena);
      if (size == 0) break;
      if (cells_.list.size() > settings().max_values())
        fail(ErrorKind::unsupported, "line {}: it has more than {} cells", line(), settings().max_values());
      if (index_ == layout.header_index) read_header(layout);
      if (index_++ >= layout.first_record_index && !is_empty()) add_row(rows.add(line()));
      pass_lines(cells_.lines);
      at += size;
    }
    return at;
  }

  // DOS programs end a file with Ctrl-Z.
  [[nodiscard]] bool is_empty() const {
    const auto& cells = cells_.list;
    if (cells.size() == 1 && cells.front().text == "\x1a") return true;
    return std::ranges::all_of(cells, [](const Cells::Cell& cell) { return cell.text.empty(); });
  }

  void read_header(const TableLayout& layout) {
    std::vector<std::string> names;
    names.reserve(cells_.list.size());
    for (const Cells::Cell& cell : cells_.list) {
      if (cell.text.contains('\0'))
        fail(ErrorKind::corrupt,
             "line {}: the header has a zero byte; if the file is UTF-16, give --encoding UTF-16LE or "
             "UTF-16BE",
             line());
      names.emplace_back(trimmed_name(cell.text));
    }
    if (layout.titles > 0)
      settings().warn(fmt::format("took line {} for the header, and left out the title above it", line()));
    name_columns(names, false);
  }

  void name_columns(const std::vector<std::string>& names, bool are_given) {
    const std::vector<std::size_t>& included = settings().table.included_columns;
    const bool names_included = are_given && names.size() == included.size();
    least_cells_ = most_cells_ = names.size();
    std::set<std::string_view> seen;
    for (std::size_t index = 0; index < (included.empty() ? names.size() : included.size()); ++index) {
      const std::size_t position = included.empty() ? index : included[index];
      if (!names_included && position >= names.size())
        fail(ErrorKind::usage, "--include {}: there are only {} columns, counted from 0", position,
             names.size());
      const std::string& name = names[names_included ? index : position];
      if (!seen.insert(name).second && !name.empty())
        fail(ErrorKind::corrupt, "line {}: two columns are named \"{}\"; leave one out with --include",
             line(), printable_key(name));
      columns_.push_back({stored_names_.store(name), position});
      if (!name.empty()) names_.push_back(name);
    }
    // Spreadsheets add empty columns, and not to every row.
    while (least_cells_ > 0 && names[least_cells_ - 1].empty()) --least_cells_;
    if (names_included) {
      least_cells_ = std::ranges::max(included) + 1;
      most_cells_ = SIZE_MAX;
    }
  }

  void add_row(Row& row) {
    const TableSettings& table = settings().table;
    if (columns_.empty()) name_columns(table.fields, true);
    const auto& cells = cells_.list;
    if (!cells_.problem.empty()) {
      row.problem = cells_.problem;
    } else if ((cells.size() < least_cells_ && !table.allows_fewer_cells) ||
               (cells.size() > most_cells_ && !table.allows_more_cells)) {
      row.problem = fmt::format("it has {} cells, where the columns are {}", cells.size(), least_cells_);
    }
    std::size_t unnamed = 0;
    bool repeats_names = table.has_header && columns_.size() > 1;
    for (const auto& [name, position] : columns_) {
      if (position >= cells.size()) continue;
      const auto& [text, is_quoted] = cells[position];
      repeats_names = repeats_names && text == name;
      if (!text.empty() || is_quoted)
        row.add(name, text, text.empty() ? Node::Kind::blank : Node::Kind::text);
      unnamed += name.empty() && !text.empty() ? 1U : 0U;
    }
    if (unnamed > 1) row.problem = "several of its cells have no name in the header";
    if (repeats_names) row.problem = "it repeats the header";
  }

  std::optional<TableLayout> layout_;
  Cells cells_;
  std::uint64_t index_ = 0;
  std::vector<Column> columns_;
  std::vector<std::string> names_;
  Arena stored_names_;
  std::size_t least_cells_ = 0;
  std::size_t most_cells_ = 0;
};

}  // namespace

std::unique_ptr<Reader> open_table_reader(std::unique_ptr<io::ByteSource> source,
                                          const ReadSettings& settings) {
  return std::make_unique<TableReader>(std::move(source), settings);
}

}  // namespace rdbkit::rows
