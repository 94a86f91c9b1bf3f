#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "rdbkit/base/buffer.h"

/// rft's records: their readers and writers, and how they become commands.
namespace rdbkit::rows {

/// One value of a record, with its name. Those inside a container follow it directly. It owns nothing.
struct Node {
  enum class Kind : std::uint8_t {
    null,
    blank,  ///< a quoted cell without text, which only `key-set` tells from an absent one
    text,
    word,  ///< text of our own, such as a stream id, which never needs base64
    integer,
    real,
    boolean,
    array,
    object,
    fields,  ///< an object whose names are data too
  };

  /// Neighbouring nodes, each without what it contains.
  class Range {
   public:
    struct Iterator {
      const Node* node;

      const Node& operator*() const { return *node; }
      void operator++() { node += node->size; }
      friend bool operator==(const Iterator&, const Iterator&) = default;
    };

    Range(const Node* first, const Node* end) : first_(first), end_(end) {}

    [[nodiscard]] Iterator begin() const { return {first_}; }
    [[nodiscard]] Iterator end() const { return {end_}; }
    [[nodiscard]] bool empty() const { return first_ == end_; }
    /// The last of that name, as in JSON; nullptr if there is none.
    [[nodiscard]] const Node* find(std::string_view wanted) const {
      const Node* found = nullptr;
      for (const Node& node : *this) found = node.name == wanted ? &node : found;
      return found;
    }
    /// The same, or else what a flattened name such as `a.b[0]` leads to.
    [[nodiscard]] const Node* find_path(std::string_view path) const;

   private:
    const Node* first_;
    const Node* end_;
  };

  PaddedView name;
  /// As the source spells it, numbers too.
  PaddedView text;
  /// Itself and all that it contains.
  std::uint32_t size = 1;
  Kind kind = Kind::text;

  [[nodiscard]] bool is_absent() const { return kind <= Kind::blank; }
  [[nodiscard]] bool is_container() const { return kind >= Kind::array; }
  [[nodiscard]] bool is_number() const { return kind == Kind::integer || kind == Kind::real; }
  [[nodiscard]] Range children() const { return {this + 1, this + size}; }
};

/// No record nests deeper, which also bounds every recursion over one.
inline constexpr std::size_t kMaxDepth = 128;

/// One record.
struct Row {
  std::vector<Node> nodes;
  /// Where it begins in its file, or its number in a query's result.
  std::uint64_t line = 0;
  /// Set if it is a bad record.
  std::string problem;
  bool is_dropped = false;

  [[nodiscard]] Node::Range fields() const { return {nodes.data(), nodes.data() + nodes.size()}; }

  void add(PaddedView name, PaddedView text, Node::Kind kind = Node::Kind::text) {
    nodes.push_back({name, text, 1, kind});
  }
  /// All that is added until `close` is inside it.
  [[nodiscard]] std::size_t open(PaddedView name, Node::Kind kind) {
    add(name, {}, kind);
    return nodes.size() - 1;
  }
  void close(std::size_t index) { nodes[index].size = static_cast<std::uint32_t>(nodes.size() - index); }

  /// Gives a top-level field a value, which may be one of the row's own. Without a value, it is removed.
  void set(PaddedView name, const Node* value);
  /// For a message: `a, b.c, d[0]`.
  [[nodiscard]] std::string describe_fields() const;
};

/// Consecutive records, with the memory that they view.
class Rows {
 public:
  [[nodiscard]] Row& add(std::uint64_t line);
  void drop_last() { --size_; }
  void clear();

  [[nodiscard]] Row* begin() { return rows_.data(); }
  [[nodiscard]] Row* end() { return rows_.data() + size_; }
  [[nodiscard]] std::size_t size() const { return size_; }

  Buffer bytes;
  Arena arena;
  /// How many records of the job came before.
  std::uint64_t first_index = 0;
  /// Whether more may be long in coming.
  bool is_idle = false;

 private:
  /// Those past `size_` keep their memory for the next batch.
  std::vector<Row> rows_;
  std::size_t size_ = 0;
};

/// Text of the program's own, with the padding that a view needs.
template <std::size_t kSize>
struct PaddedLiteral {
  constexpr PaddedLiteral(const char (&text)[kSize]) { std::copy_n(text, kSize, bytes.begin()); }  // NOLINT

  std::array<char, kSize + kPadding> bytes{};
};

template <PaddedLiteral kText>
PaddedView operator""_padded() {
  return PaddedView(kText.bytes.data(), kText.bytes.size() - kPadding - 1);
}

/// Calls `handler(name, node)` for each value that is no container and no null, named as `a.b[0]`.
template <typename Handler>
// NOLINTNEXTLINE(misc-no-recursion): see kMaxDepth
void flatten(const Node& node, std::string& name, const Handler& handler) {
  if (!node.is_container()) {
    if (!node.is_absent()) handler(name, node);
    return;
  }
  const std::size_t own_size = name.size();
  for (std::size_t index = 0; const Node& child : node.children()) {
    if (node.kind == Node::Kind::array) {
      name.append("[").append(std::to_string(index++)).append("]");
    } else {
      name.append(".").append(child.name);
    }
    flatten(child, name, handler);
    name.resize(own_size);
  }
}

}  // namespace rdbkit::rows
