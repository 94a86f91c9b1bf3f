#include "rdbkit/base/base64.h"

#include <openssl/evp.h>

#include <climits>

#include "rdbkit/base/text.h"

namespace rdbkit {

char* put_base64(char* out, std::string_view bytes) {
  constexpr std::size_t kStepBytes = 3 << 28;
  for (; !bytes.empty(); bytes.remove_prefix(std::min(bytes.size(), kStepBytes))) {
    out += EVP_EncodeBlock(reinterpret_cast<unsigned char*>(out),
                           reinterpret_cast<const unsigned char*>(bytes.data()),
                           static_cast<int>(std::min(bytes.size(), kStepBytes)));
  }
  return out;
}

std::string to_base64(std::string_view bytes) {
  std::string text(bytes.size() / 3 * 4 + 5, 0);
  text.resize(static_cast<std::size_t>(put_base64(text.data(), bytes) - text.data()));
  return text;
}

std::optional<std::string> from_base64(std::string_view text) {
  text = trim(text);
  const std::size_t padding = text.size() - std::min(text.size(), text.find('='));
  if (text.size() % 4 != 0 || padding > 2 || text.size() > INT_MAX || (padding > 0 && text.back() != '=') ||
      text.ends_with('-'))
    return std::nullopt;
  std::string bytes(text.size() / 4 * 3, 0);
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()),
                      reinterpret_cast<const unsigned char*>(text.data()), static_cast<int>(text.size())) < 0)
    return std::nullopt;
  bytes.resize(bytes.size() - padding);
  return bytes;
}

}  // namespace rdbkit
