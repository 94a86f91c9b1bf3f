#include "rdbkit/rows/row.h"

#include "rdbkit/base/text.h"

namespace rdbkit::rows {
namespace {

const Node* item_at(const Node& array, std::optional<std::size_t> index) {
  if (array.kind != Node::Kind::array) return nullptr;
  for (std::size_t number = 0; const Node& item : array.children()) {
    if (number++ == index) return &item;
  }
  return nullptr;
}

// `rest` is what follows the node's own name in a path.
const Node* follow(const Node* node, std::string_view rest) {  // NOLINT(misc-no-recursion): see kMaxDepth
  while (node != nullptr && rest.starts_with('[') && rest.contains(']')) {
    node = item_at(*node, parse_number<std::size_t>(rest.substr(1, rest.find(']') - 1)));
    rest.remove_prefix(rest.find(']') + 1);
  }
  if (node == nullptr || rest.empty()) return node;
  return rest.starts_with('.') && node->kind != Node::Kind::array ? node->children().find_path(rest.substr(1))
                                                                  : nullptr;
}

}  // namespace

const Node* Node::Range::find_path(std::string_view path) const {  // NOLINT(misc-no-recursion): see kMaxDepth
  if (const Node* exact = find(path)) [[likely]]
    return exact;
  for (const Node& node : *this) {
    if (!node.is_container() || !path.starts_with(node.name)) continue;
    if (const Node* inner = follow(&node, path.substr(node.name.size()))) return inner;
  }
  return nullptr;
}

void Row::set(PaddedView name, const Node* value) {
  const std::vector<Node> copy =
      value != nullptr ? std::vector(value, value + value->size) : std::vector<Node>();
  auto place = nodes.end();
  while (const Node* old = fields().find(name)) {
    const auto first = nodes.begin() + (old - nodes.data());
    place = nodes.erase(first, first + old->size);
  }
  if (!copy.empty()) nodes.insert(place, copy.begin(), copy.end())->name = name;
}

std::string Row::describe_fields() const {
  constexpr std::size_t kMostBytes = 400;
  std::string list;
  for (const Node& field : fields()) {
    std::string path(field.name);
    flatten(field, path, [&](const std::string& name, const Node& /*value*/) {
      if (list.size() < kMostBytes) list += (list.empty() ? "" : ", ") + printable_key(name);
    });
  }
  if (list.size() >= kMostBytes) list += ", ...";
  return list.empty() ? "none" : list;
}

Row& Rows::add(std::uint64_t line) {
  if (size_ == rows_.size()) rows_.emplace_back();
  Row& row = rows_[size_++];
  row.nodes.clear();
  row.problem.clear();
  row.line = line;
  row.is_dropped = false;
  return row;
}

void Rows::clear() {
  // Wide rows that turn up in ever other places must not add up.
  constexpr std::size_t kMostKeptNodes = 100'000;
  std::size_t kept = 0;
  for (const Row& row : rows_) kept += row.nodes.capacity();
  if (kept > kMostKeptNodes) rows_.clear();
  size_ = 0;
  bytes.clear();
  arena.clear();
  is_idle = false;
}

}  // namespace rdbkit::rows
