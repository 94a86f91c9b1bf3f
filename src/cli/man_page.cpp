#include <fmt/core.h>

#include <set>

#include "help.h"
#include "manual.h"
#include "rdbkit/base/text.h"

namespace rdbkit::cli {
namespace {

// The leading \& keeps a line that begins with a dot or an apostrophe from being a request.
std::string roff(std::string_view text) {
  std::string line = "\\&";
  for (const char letter : text) {
    const std::size_t special = std::string_view("\\-'").find(letter);
    line += special == std::string_view::npos ? std::string(1, letter)
                                              : std::array{"\\e", "\\-", "\\(aq"}.at(special);
  }
  return line + '\n';
}

std::string as_typed(std::string_view text) {
  std::string block = ".PP\n.nf\n";
  for (const std::string_view line : lines_of(text)) block += roff(line);
  return block + ".fi\n";
}

// Options that several parts share are described once.
std::string options_of(const Usage& usage, std::set<const Option*>& described) {
  std::string text;
  for (const OptionGroup& group : usage.groups) {
    if (!described.insert(group.options.data()).second) continue;
    text += ".SS " + roff(group.title);
    for (const Option& option : group.options)
      text += fmt::format(".TP\n.B {}{}", roff(trim(spelling_of(option))), roff(description_of(option)));
  }
  return text;
}

}  // namespace

std::string man_page(const Usage& usage, std::span<const UsagePart> parts) {
  std::set<const Option*> described;
  std::string page = fmt::format(
      ".TH {} 1 \"\" \"rdbkit {}\" \"rdbkit\"\n.ad l\n.nh\n.SH NAME\n{} \\- {}\n.SH SYNOPSIS\n{}",
      upper_case(usage.tool), version(), usage.tool, usage.summary, as_typed(usage.synopsis).substr(4));
  page += ".SH OPTIONS\n" + options_of(usage, described);
  for (const auto& [word, part] : parts) {
    std::string shared;
    for (const OptionGroup& group : part->groups) {
      if (described.contains(group.options.data()))
        shared += fmt::format("{}{}", shared.empty() ? ". It also takes these options from above: " : "; ",
                              group.title);
    }
    page += ".SH " + roff(word) + roff(fmt::format("{}{}.", part->summary, shared)) +
            options_of(*part, described);
  }
  page += ".SH NOTES\n" + as_typed(usage.epilogue).substr(4);
  return page + ".SH EXIT STATUS\n" + roff(usage.exit_statuses) + ".SH SEE ALSO\n" +
         roff("The manual in share/doc/rdbkit, and rct(1), rdt(1), ret(1), rft(1), rmt(1), rst(1), rvt(1)");
}

}  // namespace rdbkit::cli
