#pragma once

#include "rdbkit/convert/payload.h"
#include "rdbkit/format/quoter.h"

namespace rdbkit::format {

/// Writes a key's value as JSON.
class JsonValueWriter {
 public:
  JsonValueWriter(const Quoter& quoter, Buffer& out, rdb::Scratch& scratch)
      : quoter_(quoter), out_(out), scratch_(scratch), payloads_(scratch) {}

  /// Writes one piece. A piece of items puts a comma before each, so the caller must drop the very first.
  void write(const rdb::Record& record, const rdb::Piece& piece, const convert::Target& target);

 private:
  void write_module(const rdb::Record& record, const convert::Target& target);
  void write_vector_set(const rdb::Record& record);

  const Quoter& quoter_;
  Buffer& out_;
  rdb::Scratch& scratch_;
  convert::PayloadMaker payloads_;
};

}  // namespace rdbkit::format
