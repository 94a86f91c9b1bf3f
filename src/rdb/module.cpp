#include "rdbkit/rdb/module.h"

#include "rdbkit/rdb/primitives.h"

namespace rdbkit::rdb {

std::string ModuleId::name() const {
  constexpr std::string_view kAlphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";
  std::string name;
  for (int shift = 58; shift >= 10; shift -= 6) name += kAlphabet[bits >> shift & 63];
  return name;
}

ModuleTag read_module_tag(io::Cursor& in) {
  const std::uint64_t tag = read_length(in);
  if (tag > static_cast<std::uint64_t>(ModuleTag::string))
    fail_at(in, "module data has the unknown tag {}", tag);
  return static_cast<ModuleTag>(tag);
}

void read_module_items(io::Cursor& in, const std::function<void(io::Cursor&)>& read_string) {
  while (true) {
    switch (read_module_tag(in)) {
      case ModuleTag::end:
        return;
      case ModuleTag::signed_integer:
      case ModuleTag::unsigned_integer:
        static_cast<void>(read_length(in));
        break;
      case ModuleTag::float32:
        in.skip(sizeof(float));
        break;
      case ModuleTag::float64:
        in.skip(sizeof(double));
        break;
      case ModuleTag::string:
        read_string(in);
        break;
    }
  }
}

void skip_module_items(io::Cursor& in) { read_module_items(in, skip_string); }

void skip_key_metadata(io::Cursor& in) {
  for (std::uint64_t classes = read_length(in); classes > 0; --classes) {
    in.skip(sizeof(std::uint32_t));
    skip_module_items(in);
  }
}

}  // namespace rdbkit::rdb
