#include "joiner.h"

#include <fmt/format.h>
#include <openssl/evp.h>

#include <utility>

#include "numbers.h"
#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

std::string md5(std::string_view text) {
  static const std::unique_ptr<EVP_MD, decltype(&EVP_MD_free)> kMd5(EVP_MD_fetch(nullptr, "MD5", nullptr),
                                                                    EVP_MD_free);
  std::array<unsigned char, 16> digest{};
  if (!kMd5 || EVP_Digest(text.data(), text.size(), digest.data(), nullptr, kMd5.get(), nullptr) != 1)
    fail(ErrorKind::config, "this system's OpenSSL has no MD5");
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

}  // namespace

Joiner::Joiner(Joining joining, FieldNames& names) : joining_(std::move(joining)) {
  for (std::string& field : joining_.fields) field = names.use(field);
}

// A column of a table may hold JSON as text.
const Node* Joiner::find_in_text(const Row& row, std::string_view path, Arena& arena) {
  const Node* const column = row.fields().find(path.substr(0, path.find_first_of(".[")));
  if (column == nullptr || column->kind != Node::Kind::text || column->name.size() == path.size())
    return nullptr;
  if (!parser_) parser_ = std::make_unique<JsonParser>();
  parsed_.nodes.clear();
  try {
    parser_->add(column->name, column->text, parsed_, arena);
  } catch (const Error& error) {
    fail(error.kind(), "{}: {}", printable_key(column->name), error.cause());
  }
  return parsed_.fields().find_path(path);
}

void Joiner::join_embulks(const Row& row, Arena& arena, Remarks& remarks) {
  std::size_t parts = 0;
  for (const std::string& field : joining_.fields) {
    const Node* const column = row.fields().find(field);
    const Node* node = row.fields().find_path(field);
    if (node == nullptr) node = find_in_text(row, field, arena);
    // A column that is null is dropped, but a null inside JSON is an empty part.
    if (node == nullptr || (node == column && node->kind == Node::Kind::null)) continue;
    if (parts++ > 0) text_ += joining_.separator;
    text_ += node->is_number() ? java_number(*node, arena) : text_or_json(*node, arena);
  }
  if (parts < joining_.fields.size())
    remarks.note("lack a part of their member, so that it may equal another's", row.line);
}

std::string_view Joiner::join(const Row& row, Arena& arena, Remarks& remarks) {
  text_.clear();
  if (joining_.is_embulks) {
    join_embulks(row, arena, remarks);
  } else {
    if (joining_.prefix) text_ += *joining_.prefix;
    for (bool is_first = !joining_.prefix; const std::string& field : joining_.fields) {
      const Node* const node = row.fields().find_path(field);
      if (node == nullptr || node->is_absent()) fail_missing(row, field);
      if (node->is_container())
        fail(ErrorKind::corrupt, "\"{}\" is an array or an object, not one value; its fields are {}", field,
             row.describe_fields());
      if (!std::exchange(is_first, false)) text_ += joining_.separator;
      text_ += node->text;
    }
  }
  if (joining_.as_md5 && !text_.empty()) text_ = md5(text_);
  return text_;
}

void Joiner::join_each(const Row& row, Arena& arena, Remarks& remarks, std::vector<std::string_view>& texts) {
  const Node* const only = joining_.fields.size() == 1 && !joining_.is_embulks
                               ? row.fields().find_path(joining_.fields.front())
                               : nullptr;
  if (only == nullptr || only->kind != Node::Kind::array) {
    if (const std::string_view text = join(row, arena, remarks); !text.empty() || !joining_.is_embulks)
      texts.push_back(text);
    return;
  }
  for (const Node& item : only->children()) {
    if (item.is_absent()) continue;
    const PaddedView text =
        arena.store(joining_.prefix ? *joining_.prefix + joining_.separator : "", text_or_json(item, arena));
    texts.push_back(joining_.as_md5 && !text.empty() ? arena.store(md5(text)) : text);
  }
}

}  // namespace rdbkit::rows
