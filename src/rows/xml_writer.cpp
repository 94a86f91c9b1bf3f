#include "rdbkit/base/error.h"
#include "rdbkit/base/text.h"
#include "rdbkit/base/utf8.h"
#include "xml.h"

namespace rdbkit::rows {
namespace {

// A parser would turn line breaks and tabs in an attribute into spaces, and any return into a line feed.
void write_text(PaddedView text, Buffer& out) {
  if (!is_xml_text(text)) fail(ErrorKind::corrupt, "XML cannot hold \"{}\"", printable_key(text));
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char letter = text[at];
    if (letter != '<' && letter != '>' && letter != '&' && letter != '"' && byte_at(&letter) >= ' ')
        [[likely]]
      continue;
    out.append(text.substr(done, at - done));
    done = at + 1;
    const std::size_t named = std::string_view("<>&\"").find(letter);
    out.append(named != std::string_view::npos ? std::array{"&lt;", "&gt;", "&amp;", "&quot;"}.at(named)
                                               : fmt::format("&#{};", int{letter}));
  }
  out.append(text.substr(done));
}

template <typename Content>
void write_element(PaddedView name, Buffer& out, const Content& write_content) {  // NOLINT(misc-no-recursion)
  const bool is_tag = name != kXmlEntry && is_xml_name(name);
  out.push('<');
  if (is_tag) {
    out.append(name);
  } else {
    out.append("entry name=\"");
    write_text(name, out);
    out.push('"');
  }
  out.push('>');
  write_content();
  out.append("</");
  out.append(is_tag ? name : kXmlEntry);
  out.push('>');
}

// NOLINTBEGIN(misc-no-recursion): see kMaxDepth
void write_node(PaddedView name, const Node& node, Buffer& out) {
  if (node.kind == Node::Kind::array) {
    for (const Node& item : node.children()) write_node(name, item, out);
  } else if (node.is_container()) {
    write_xml(name, node.children(), out);
  } else if (!node.is_absent()) {
    write_element(name, out, [&] { write_text(node.text, out); });
  }
}

}  // namespace

void write_xml(PaddedView name, Node::Range fields, Buffer& out) {
  write_element(name, out, [&] {
    for (const Node& field : fields) write_node(field.name, field, out);
  });
}
// NOLINTEND(misc-no-recursion)

bool is_xml_name(std::string_view name) {
  const auto begins = [](char letter) { return std::isalpha(byte_at(&letter)) != 0 || letter == '_'; };
  return !name.empty() && begins(name.front()) && std::ranges::all_of(name, [&](char letter) {
    return begins(letter) || (letter >= '0' && letter <= '9') || letter == '-' || letter == '.';
  });
}

bool is_xml_text(PaddedView text) {
  const auto is_control = [](char letter) {
    return byte_at(&letter) < ' ' && letter != '\t' && letter != '\n' && letter != '\r';
  };
  return std::ranges::none_of(text, is_control) && utf8::valid_prefix(text) == text.size() &&
         !text.contains("\xef\xbf\xbe") && !text.contains("\xef\xbf\xbf");
}

}  // namespace rdbkit::rows
