#pragma once

#include <array>

#include "rdbkit/format/format.h"

namespace rdbkit::format {

/// A format is one file that defines its opener, which is named here and has a row in the table.
using Opener = std::unique_ptr<flow::Output>(const Context& context);
Opener open_count, open_diff, open_dump, open_html, open_json, open_jsonl, open_key, open_keyval, open_mem,
    open_prefix, open_resp;

inline constexpr auto kFormats = std::to_array<Format>({
    {"json", "one JSON array with an object for each key", open_json},
    {"jsonl", "the same objects, one on each line", open_jsonl},
    {"key", "the key names, one on each line", open_key},
    {"keyval", "CSV: each key with its elements", open_keyval},
    {"count", "the number of keys of each type", open_count},
    {"mem", "CSV: the memory that each key takes in a server", open_mem, Format::Effect::posts_metrics},
    {"prefix", "CSV: keys and memory for each prefix of the names", open_prefix, Format::Effect::weighs},
    {"html", "a page to explore what fills the memory", open_html, Format::Effect::weighs},
    {"diff", "a line for each key, to sort and compare", open_diff},
    {"dump", "RESTORE commands, for redis-cli --pipe", open_dump, Format::Effect::writes_commands},
    {"resp", "SET, RPUSH and other plain commands, for redis-cli --pipe", open_resp,
     Format::Effect::writes_commands},
});

}  // namespace rdbkit::format
