#include "rdbkit/base/crc64.h"

#include <isa-l/crc64.h>

namespace rdbkit {

std::uint64_t crc64(std::uint64_t crc, std::string_view bytes) {
  // ISA-L inverts the value on the way in and out, and Redis does neither.
  return ~crc64_jones_refl(~crc, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

}  // namespace rdbkit
