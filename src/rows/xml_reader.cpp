// Each child of the root is a record.

#include <expat.h>

#include <span>
#include <unordered_map>
#include <utility>

#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "readers.h"

namespace rdbkit::rows {
namespace {

using Kind = Node::Kind;

// Makes an array of the elements that have one name, where the first of them is.
void add_grouped(Node::Range fields, Row& row) {  // NOLINT(misc-no-recursion): see kMaxDepth
  std::vector<std::vector<const Node*>> groups;
  std::unordered_map<std::string_view, std::size_t> numbers;
  for (const Node& field : fields) {
    const auto [entry, is_new] = numbers.try_emplace(field.name, groups.size());
    if (is_new) groups.emplace_back();
    groups[entry->second].push_back(&field);
  }
  for (const std::vector<const Node*>& group : groups) {
    const std::size_t array = group.size() > 1 ? row.open(group.front()->name, Kind::array) : 0;
    for (const Node* node : group) {
      row.add(node->name, node->text, node->kind);
      const std::size_t index = row.nodes.size() - 1;
      if (node->is_container()) add_grouped(node->children(), row);
      row.close(index);
    }
    if (group.size() > 1) row.close(array);
  }
}

bool may_repeat_names(const std::vector<Node>& nodes) {
  constexpr std::size_t kMostCompared = 24;
  for (std::size_t index = 1; index < std::min(nodes.size(), kMostCompared); ++index) {
    if (std::ranges::count(std::span(nodes).first(index), nodes[index].name, &Node::name) > 0) return true;
  }
  return nodes.size() > kMostCompared;
}

class XmlReader final : public Reader {
 public:
  XmlReader(std::unique_ptr<io::ByteSource> source, const ReadSettings& settings)
      : source_(std::move(source)),
        settings_(settings),
        parser_(XML_ParserCreate(settings.encoding.empty() ? nullptr : "UTF-8"), XML_ParserFree) {
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(parser_.get(), &call<&XmlReader::open, const char*, const char**>,
                          &call<&XmlReader::close, const char*>);
    XML_SetCharacterDataHandler(parser_.get(), &call<&XmlReader::add_text, const char*, int>);
    XML_SetEntityDeclHandler(parser_.get(),
                             [](void* self, auto... /*details*/) { call<&XmlReader::refuse_entity>(self); });
    XML_SetSkippedEntityHandler(
        parser_.get(), [](void* self, auto... /*details*/) { call<&XmlReader::refuse_entity>(self); });
  }

  bool next(Rows& rows) override {
    constexpr int kChunkBytes = 128 * limits::kKiB;
    rows_ = &rows;
    while (rows.size() == 0 && !has_ended_) {
      // The parser reads an unfinished tag again with each chunk.
      const auto wanted =
          static_cast<int>(std::clamp<std::uint64_t>(unparsed_bytes_, kChunkBytes, limits::kMiB * 64));
      void* const to = XML_GetBuffer(parser_.get(), wanted);
      if (to == nullptr) throw std::bad_alloc();
      const std::size_t size = source_->read(static_cast<char*>(to), static_cast<std::size_t>(wanted));
      has_ended_ = size == 0;
      if (XML_ParseBuffer(parser_.get(), static_cast<int>(size), has_ended_ ? 1 : 0) != XML_STATUS_OK)
        fail_parsing();
      unparsed_bytes_ = rows.size() > 0 ? 0 : unparsed_bytes_ + size;
      if (unparsed_bytes_ > settings_.max_record_bytes)
        fail(ErrorKind::unsupported,
             "line {}: a record is above the limit of {}; --max-record-size raises it", record_.line,
             byte_size(settings_.max_record_bytes));
    }
    rows.is_idle = !has_ended_ && source_->is_idle();
    return rows.size() > 0;
  }
  [[nodiscard]] std::uint64_t bytes_consumed() const override { return source_->bytes_consumed(); }

 private:
  struct Open {
    std::size_t node;
    std::size_t text_offset;
  };

  // No exception may pass through the parser.
  template <auto kMember, typename... Arguments>
  static void call(void* data, Arguments... arguments) {
    auto& self = *static_cast<XmlReader*>(data);
    try {
      if (!self.failure_) (self.*kMember)(arguments...);
    } catch (...) {
      self.failure_ = std::current_exception();
      XML_StopParser(self.parser_.get(), XML_FALSE);
    }
  }

  [[nodiscard]] std::uint64_t line() const { return XML_GetCurrentLineNumber(parser_.get()); }

  [[noreturn]] void fail_parsing() const {
    if (failure_) std::rethrow_exception(failure_);
    const XML_Error code = XML_GetErrorCode(parser_.get());
    const bool may_be_charset = code == XML_ERROR_INVALID_TOKEN || code == XML_ERROR_UNKNOWN_ENCODING ||
                                code == XML_ERROR_INCORRECT_ENCODING;
    fail(has_ended_ ? ErrorKind::truncated : ErrorKind::corrupt, "line {}, column {}: {}: {}{}", line(),
         XML_GetCurrentColumnNumber(parser_.get()) + 1,
         has_ended_ ? "the XML ends too soon" : "it is not XML", XML_ErrorString(code),
         may_be_charset ? "; if the text is not UTF-8, name its charset with --encoding" : "");
  }

  void refuse_entity() const {
    fail(ErrorKind::unsupported, "line {}: the XML has an entity of its own, and rft loads none", line());
  }

  void open(const char* name, const char** attributes) {
    if (!std::exchange(has_root_, true)) return;
    if (open_.size() >= kMaxDepth)
      fail(ErrorKind::unsupported, "line {}: it nests deeper than the limit of {}", line(), kMaxDepth);
    if (record_.nodes.size() > settings_.max_values())
      fail(ErrorKind::unsupported,
           "line {}: a record has more than {} values; --max-record-size raises the limit", line(),
           settings_.max_values());
    if (open_.empty()) record_.line = line();
    open_.push_back({record_.open(names_.store(name), Kind::text), text_.size()});
    for (; *attributes != nullptr; attributes += 2) {
      const std::string_view attribute = attributes[0];
      if (attribute != "xmlns" && !attribute.starts_with("xmlns:"))
        record_.add(names_.store(attribute), names_.store(attributes[1]));
    }
  }

  void add_text(const char* text, int size) {
    if (!open_.empty()) text_.append(text, static_cast<std::size_t>(size));
  }

  void close(const char* /*name*/) {
    if (open_.empty()) return;
    const auto [index, text_offset] = open_.back();
    open_.pop_back();
    const std::string_view text = std::string_view(text_).substr(text_offset);
    const bool is_object = record_.nodes.size() > index + 1 || open_.empty();
    // Between elements, blanks only indent. Beside attributes alone, they are the value.
    if (!is_object) {
      record_.nodes[index].text = names_.store(text);
    } else if (!trim(text).empty() || (!text.empty() && last_closed_ <= index && !open_.empty())) {
      record_.add({}, names_.store(text));
    }
    if (is_object) record_.nodes[index].kind = Kind::object;
    record_.close(index);
    text_.resize(text_offset);
    last_closed_ = index;
    if (open_.empty()) hand_on();
  }

  void hand_on() {
    for (Node& node : record_.nodes) {
      node.name = rows_->arena.store(node.name);
      node.text = rows_->arena.store(node.text);
    }
    Row& row = rows_->add(record_.line);
    if (settings_.groups_repeats && may_repeat_names(record_.nodes)) {
      add_grouped(record_.nodes.front().children(), row);
    } else {
      row.nodes.assign(record_.nodes.begin() + 1, record_.nodes.end());
    }
    record_.nodes.clear();
    names_.clear();
  }

  std::unique_ptr<io::ByteSource> source_;
  ReadSettings settings_;
  std::unique_ptr<XML_ParserStruct, decltype(&XML_ParserFree)> parser_;
  std::exception_ptr failure_;
  Rows* rows_ = nullptr;
  /// The record that is being read, inside a node for its own element. It may span batches.
  Row record_;
  Arena names_;
  std::vector<Open> open_;
  std::size_t last_closed_ = 0;
  std::string text_;
  std::uint64_t unparsed_bytes_ = 0;
  bool has_root_ = false;
  bool has_ended_ = false;
};

}  // namespace

std::unique_ptr<Reader> open_xml_reader(std::unique_ptr<io::ByteSource> source,
                                        const ReadSettings& settings) {
  return std::make_unique<XmlReader>(std::move(source), settings);
}

}  // namespace rdbkit::rows
