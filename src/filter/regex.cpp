#include "rdbkit/filter/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "java_regex.h"
#include "rdbkit/base/buffer.h"
#include "rdbkit/base/error.h"
#include "rdbkit/base/limits.h"
#include "rdbkit/base/utf8.h"

namespace rdbkit::filter {
namespace {

// For one pattern on one text: far above what a sound pattern needs, and reached in a fraction of a second.
constexpr std::uint32_t kMaxSteps = 50'000'000;
constexpr std::size_t kMaxStackBytes = 8 * limits::kMiB;
constexpr std::uint32_t kMaxGroups = 256;

std::string describe(int code) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(code, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

// As Java decodes it: U+FFFD stands for each byte that is not UTF-8.
PaddedView with_replacements(PaddedView text, Buffer& out) {
  out.clear();
  while (true) {
    const std::size_t valid = utf8::valid_prefix(text);
    out.append(text.substr(0, valid));
    if (valid == text.size()) return out.view();
    out.append("\xef\xbf\xbd");
    text = text.slice(valid + 1, text.size() - valid - 1);
  }
}

// Each entry of the table is a big-endian u16 number and a name.
std::vector<Regex::Group> named_groups(const pcre2_code* code) {
  std::uint32_t count = 0;
  std::uint32_t entry_bytes = 0;
  const char* entry = nullptr;
  pcre2_pattern_info(code, PCRE2_INFO_NAMECOUNT, &count);
  pcre2_pattern_info(code, PCRE2_INFO_NAMEENTRYSIZE, &entry_bytes);
  pcre2_pattern_info(code, PCRE2_INFO_NAMETABLE, static_cast<void*>(&entry));
  std::vector<Regex::Group> groups;
  for (; count > 0; --count, entry += entry_bytes) {
    groups.push_back({entry + 2, std::uint32_t{byte_at(entry)} << 8 | byte_at(entry + 1)});
    if (groups.back().number >= kMaxGroups)
      fail(ErrorKind::usage, "a pattern has more than {} groups", kMaxGroups - 1);
  }
  std::ranges::sort(groups, {}, &Regex::Group::number);
  return groups;
}

}  // namespace

struct Regex::Compiled {
  std::string text;
  std::unique_ptr<pcre2_code, decltype(&pcre2_code_free)> code{nullptr, pcre2_code_free};
  bool is_machine_code = false;
  std::vector<Group> groups;
};

Regex::Regex(std::string pattern, Extent extent) {
  const auto compiled = std::make_shared<Compiled>();
  const std::string translated = translate_java_regex(pattern);
  int problem = 0;
  PCRE2_SIZE offset = 0;
  compiled->code.reset(pcre2_compile(
      reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
      PCRE2_UTF | PCRE2_DOTALL | (extent == Extent::whole ? PCRE2_ANCHORED | PCRE2_ENDANCHORED : 0), &problem,
      &offset, nullptr));
  if (!compiled->code) {
    fail(ErrorKind::usage, "bad pattern \"{}\": {}{}", pattern, describe(problem),
         pattern.starts_with('*') ? " (patterns are regular expressions: write .* for *)" : "");
  }
  // A system may forbid generated code; PCRE2 then interprets.
  compiled->is_machine_code = pcre2_jit_compile(compiled->code.get(), PCRE2_JIT_COMPLETE) == 0;
  compiled->groups = named_groups(compiled->code.get());
  compiled->text = std::move(pattern);
  compiled_ = compiled;
}

const std::string& Regex::text() const { return compiled_->text; }

const std::vector<Regex::Group>& Regex::groups() const { return compiled_->groups; }

struct Matcher::Workspace {
  Workspace() {
    if (!data || !context) throw std::bad_alloc();
    pcre2_set_match_limit(context.get(), kMaxSteps);
    pcre2_jit_stack_assign(context.get(), nullptr, stack.get());
  }

  std::unique_ptr<pcre2_match_data, decltype(&pcre2_match_data_free)> data{
      pcre2_match_data_create(kMaxGroups, nullptr), pcre2_match_data_free};
  std::unique_ptr<pcre2_match_context, decltype(&pcre2_match_context_free)> context{
      pcre2_match_context_create(nullptr), pcre2_match_context_free};
  std::unique_ptr<pcre2_jit_stack, decltype(&pcre2_jit_stack_free)> stack{
      pcre2_jit_stack_create(32 * limits::kKiB, kMaxStackBytes, nullptr), pcre2_jit_stack_free};
  Buffer decoded;
};

Matcher::Matcher() = default;

Matcher::~Matcher() = default;

void Matcher::set_text(PaddedView text) {
  if (!workspace_) workspace_ = std::make_unique<Workspace>();
  text_ = utf8::valid_prefix(text) == text.size() ? text : with_replacements(text, workspace_->decoded);
}

bool Matcher::matches(const Regex& regex) {
  const Regex::Compiled& compiled = *regex.compiled_;
  const auto run = compiled.is_machine_code ? pcre2_jit_match : pcre2_match;
  const int result = run(compiled.code.get(), reinterpret_cast<PCRE2_SPTR>(text_.data()), text_.size(), 0,
                         PCRE2_NO_UTF_CHECK, workspace_->data.get(), workspace_->context.get());
  if (result < 0 && result != PCRE2_ERROR_NOMATCH)
    fail(ErrorKind::unsupported, "the pattern \"{}\" needs too much work here: {}", compiled.text,
         describe(result));
  return result >= 0;
}

std::optional<PaddedView> Matcher::group(std::uint32_t number) const {
  const PCRE2_SIZE* const ends = pcre2_get_ovector_pointer(workspace_->data.get()) + 2 * std::size_t{number};
  return ends[0] == PCRE2_UNSET ? std::nullopt : std::optional(text_.slice(ends[0], ends[1] - ends[0]));
}

std::string regex_for_glob(std::string_view glob) {
  std::string regex;
  bool is_in_class = false;
  for (std::size_t at = 0; at < glob.size(); ++at) {
    const bool is_escaped = glob[at] == '\\' && at + 1 < glob.size();
    const char letter = glob[is_escaped ? ++at : at];
    const bool is_special = !is_escaped && std::string_view(is_in_class ? "^-]" : "*?[").contains(letter);
    if (!is_special && std::ispunct(byte_at(&letter)) != 0) regex += '\\';
    if (is_special && (letter == '*' || letter == '?')) regex += '.';
    if (!is_special || letter != '?') regex += letter;
    if (is_special && (letter == '[' || letter == ']')) is_in_class = letter == '[';
  }
  return is_in_class ? regex + ']' : regex;
}

}  // namespace rdbkit::filter
