#pragma once

#include "cells.h"

namespace rdbkit::rows {

struct TableLayout {
  CellCutter cutter;
  /// Both count records from 0.
  std::optional<std::uint64_t> header_index;
  std::uint64_t first_record_index;
  /// How many records with text precede a header that the user did not place.
  std::size_t titles = 0;
};

/// Finds the delimiter and the header from a file's beginning, where the settings leave them open. Returns
/// nullopt if it needs more text. Throws an Error if two delimiters fit equally.
[[nodiscard]] std::optional<TableLayout> find_layout(PaddedView text, bool is_all,
                                                     const ReadSettings& settings);

}  // namespace rdbkit::rows
