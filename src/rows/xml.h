#pragma once

#include "rdbkit/rows/row.h"

namespace rdbkit::rows {

/// Stands for an element whose name is no valid tag, and has that in its attribute `name`.
inline constexpr std::string_view kXmlEntry = "entry";

[[nodiscard]] bool is_xml_name(std::string_view name);
/// Whether XML can carry it: it is UTF-8, without control characters.
[[nodiscard]] bool is_xml_text(PaddedView text);

/// As one element. An array repeats its own. Throws a corrupt Error for what is no XML text.
void write_xml(PaddedView name, Node::Range fields, Buffer& out);

}  // namespace rdbkit::rows
