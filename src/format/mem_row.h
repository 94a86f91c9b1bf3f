#pragma once

#include <cstdint>
#include <string>

#include "local_time.h"
#include "rdbkit/format/spreadsheet.h"
#include "rdbkit/memory/shape.h"

namespace rdbkit::format {

/// Writes the rows of `rct -f mem`, as CSV or as JSON lines. Each copy serves one thread.
class MemRowWriter {
 public:
  explicit MemRowWriter(const Settings& settings);

  [[nodiscard]] static std::string header(const Settings& settings);
  void write(Buffer& out, const rdb::Record& key, const memory::Shape& shape, std::uint64_t size_in_bytes);

 private:
  void write_json(Buffer& out, const rdb::Record& key, const memory::Shape& shape,
                  std::uint64_t size_in_bytes);
  char* put_size(char* out, std::uint64_t bytes) const;
  char* put_expiry(char* out, const rdb::Record& key);

  const Settings& settings_;
  SpreadsheetCells cells_;
  Quoter json_ = Quoter::for_json(Escape::json);
  LocalTime time_;
};

}  // namespace rdbkit::format
