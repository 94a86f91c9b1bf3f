#include "record_command.h"

#include "rdbkit/base/text.h"
#include "xml.h"

namespace rdbkit::rows {
namespace {

// Whether a flattened name is `outer`, or lies inside it.
bool is_within(std::string_view name, std::string_view outer) {
  return name.starts_with(outer) &&
         (name.size() == outer.size() || name[outer.size()] == '.' || name[outer.size()] == '[');
}

bool is_among(std::string_view name, const std::vector<std::string>& names) {
  return std::ranges::any_of(names, [&](const std::string& outer) { return is_within(name, outer); });
}

}  // namespace

bool CommandSettings::needs_member() const {
  return verb == "sadd" || verb == "key-set" || verb == "zadd" || verb == "geoadd" || verb.ends_with("push");
}

RecordCommand::Writer RecordCommand::writer_for(std::string_view verb) {
  static const std::map<std::string_view, Writer> kWriters = {
      {"hset", &RecordCommand::hset},           {"set", &RecordCommand::set},
      {"json.set", &RecordCommand::json_set},   {"sadd", &RecordCommand::add_members},
      {"key-set", &RecordCommand::add_members}, {"lpush", &RecordCommand::add_members},
      {"rpush", &RecordCommand::add_members},   {"zadd", &RecordCommand::zadd},
      {"geoadd", &RecordCommand::geoadd},       {"xadd", &RecordCommand::xadd},
      {"expire", &RecordCommand::expire},       {"del", &RecordCommand::del},
      {"ts.add", &RecordCommand::ts_add},       {"ft.sugadd", &RecordCommand::ft_sugadd}};
  return kWriters.at(verb);
}

RecordCommand::RecordCommand(CommandSettings settings, const Recipe& recipe, NumberReader& numbers,
                             FieldNames& names)
    : settings_(std::move(settings)),
      db_(recipe.db),
      numbers_(numbers),
      is_alone_(recipe.commands.size() == 1),
      writer_(writer_for(settings_.verb)),
      verb_(settings_.verb == "key-set" ? "SADD" : upper_case(settings_.verb)),
      key_joiner_(settings_.key, names),
      member_joiner_(settings_.member, names) {
  check();
  for (std::vector<std::string>* list : {&settings_.included, &settings_.excluded}) {
    for (std::string& name : *list) name = names.use(name);
  }
  for (auto& [label, field] : settings_.labels) field = names.use(field);
  std::vector<std::string> used = key_joiner_.fields();
  for (std::optional<std::string>* field :
       {&settings_.field, &settings_.value, &settings_.score, &settings_.longitude, &settings_.latitude,
        &settings_.path, &settings_.ttl, &settings_.timestamp, &settings_.payload}) {
    if (*field) used.push_back(field->emplace(names.use(**field)));
  }
  if (settings_.removes_used_fields) settings_.excluded.append_range(used);
}

void RecordCommand::check() const {
  const std::string& verb = settings_.verb;
  const auto require = [&](bool holds, std::string_view what) {
    if (!holds) fail(ErrorKind::usage, "{} needs {}", verb, what);
  };
  require(!settings_.key.empty(), "--keyspace, --keys or both");
  if (settings_.needs_member()) require(!settings_.member.empty(), "--members");
  if (verb == "geoadd") require(settings_.longitude && settings_.latitude, "--lon and --lat");
  if (verb == "ts.add") require(settings_.value.has_value(), "--value");
  if (verb == "ft.sugadd" || settings_.format == CommandSettings::Format::raw)
    require(settings_.value.has_value(), "--field or --value");
  if (verb == "hset")
    require(settings_.field.has_value() == settings_.value.has_value(),
            "both --field and --value, or neither");
  if (verb == "hset" && settings_.replaces)
    require(!settings_.field, "a whole record for --replace, and so no --field");
  if (settings_.format == CommandSettings::Format::xml)
    require(is_xml_name(settings_.root.value_or("record")), "a valid tag for --root");
}

void RecordCommand::write(const Row& row, Arena& arena, CommandWriter& out, Remarks& remarks) {
  row_ = &row;
  arena_ = &arena;
  out_ = &out;
  words_.clear();
  members_.clear();
  key_ = key_joiner_.join(row, arena, remarks);
  if (!settings_.member.empty()) member_joiner_.join_each(row, arena, remarks, members_);
  (this->*writer_)();
}

const Node* RecordCommand::find(const std::optional<std::string>& field, bool has_default) const {
  if (!field) return nullptr;
  const Node* const node = row_->fields().find_path(*field);
  if (node != nullptr && !node->is_absent()) return node;
  if (!has_default && !settings_.ignores_missing) fail_missing(*row_, *field);
  return nullptr;
}

std::string_view RecordCommand::score() const {
  const Node* const node = find(settings_.score, settings_.default_score.has_value());
  if (node != nullptr) return numbers_.text_of(*node, *arena_);
  return settings_.default_score ? std::string_view(*settings_.default_score) : "1";
}

bool RecordCommand::is_stored(std::string_view name) const {
  return (settings_.included.empty() || is_among(name, settings_.included)) &&
         !is_among(name, settings_.excluded);
}

void RecordCommand::add_flattened() {
  for (const Node& field : row_->fields()) {
    if (!field.is_container()) [[likely]] {
      if (field.is_absent() || !is_stored(field.name)) continue;
      // Inserting both at once is an out-of-line call, which costs 10% of a CSV import.
      words_.push_back(field.name);
      words_.push_back(field.text);
      continue;
    }
    std::string path(field.name);
    flatten(field, path, [&](const std::string& name, const Node& value) {
      if (is_stored(name)) words_.insert(words_.end(), {arena_->store(name), value.text});
    });
  }
}

// NOLINTNEXTLINE(misc-no-recursion): see kMaxDepth
void RecordCommand::keep_stored(const Node& node, const std::string& path, Row& kept) const {
  const auto lies_inside = [&](const std::string& name) { return name != path && is_within(name, path); };
  if (!node.is_container() || (std::ranges::none_of(settings_.included, lies_inside) &&
                               std::ranges::none_of(settings_.excluded, lies_inside))) {
    if (is_stored(path)) kept.nodes.insert(kept.nodes.end(), &node, &node + node.size);
    return;
  }
  const std::size_t opened = kept.open(node.name, node.kind);
  for (std::size_t index = 0; const Node& child : node.children()) {
    keep_stored(child,
                node.kind == Node::Kind::array ? fmt::format("{}[{}]", path, index++)
                                               : fmt::format("{}.{}", path, std::string_view(child.name)),
                kept);
  }
  kept.close(opened);
  if (kept.nodes[opened].size == 1 && !is_stored(path)) kept.nodes.pop_back();
}

PaddedView RecordCommand::document() {
  Row kept;
  const bool is_xml = settings_.format == CommandSettings::Format::xml;
  const std::size_t root = kept.open(arena_->store(settings_.root.value_or("record")), Node::Kind::object);
  for (const Node& field : row_->fields()) {
    keep_stored(field, std::string(field.name), kept);
  }
  kept.close(root);
  document_.clear();
  if (is_xml) {
    write_xml(kept.nodes[root].name, kept.nodes[root].children(), document_);
  } else {
    write_json(settings_.root ? kept.fields() : kept.nodes[root].children(), document_,
               settings_.verb == "json.set");
  }
  return document_.view();
}

void RecordCommand::send(std::string_view verb, bool is_repeatable) {
  out_->begin_group(key_, db_).is_repeatable = is_repeatable;
  out_->write(words_, verb, key_);
}

void RecordCommand::send_items(std::string_view verb, bool is_repeatable) {
  if (words_.empty()) return;
  is_alone_ ? out_->add_items(verb, key_, db_, words_, is_repeatable) : send(verb, is_repeatable);
}

void RecordCommand::hset() {
  if (settings_.field) {
    const Node* const name = find(settings_.field);
    const Node* const value = find(settings_.value);
    if (name != nullptr && value != nullptr)
      words_.insert(words_.end(), {text_or_json(*name, *arena_), text_or_json(*value, *arena_)});
    return send_items(verb_, true);
  }
  add_flattened();
  if (!settings_.replaces) return words_.empty() ? void() : send(verb_, true);
  out_->begin_group(key_, db_).is_atomic = !words_.empty();
  out_->command("DEL", key_);
  if (!words_.empty()) out_->write(words_, verb_, key_);
}

void RecordCommand::set() {
  const Node* const value = find(settings_.value);
  if (settings_.value && value == nullptr) return;
  words_.push_back(value != nullptr ? text_or_json(*value, *arena_) : document());
  send(verb_, true);
}

void RecordCommand::json_set() {
  const Node* const path = find(settings_.path);
  words_.insert(words_.end(), {path != nullptr ? std::string_view(path->text) : "$", document()});
  send(verb_, true);
}

void RecordCommand::add_members() {
  words_.swap(members_);
  send_items(verb_, verb_ == "SADD");
}

void RecordCommand::zadd() {
  const std::string_view number = score();
  for (const std::string_view member : members_) words_.insert(words_.end(), {number, member});
  send_items(verb_, true);
}

void RecordCommand::geoadd() {
  constexpr double kMostLatitude = 85.05112878;
  const Node* const longitude = find(settings_.longitude);
  const Node* const latitude = find(settings_.latitude);
  if (longitude == nullptr || latitude == nullptr) return;
  // The server would refuse the neighbouring records with it.
  const auto degrees = [&](const Node& node, double most) {
    const PaddedView text = coordinate_text(node, *arena_);
    if (std::abs(parse_number<double>(text).value_or(0)) > most)
      fail(ErrorKind::corrupt, "{}: {} is outside -{} to {}", printable_key(node.name),
           std::string_view(text), most, most);
    return text;
  };
  for (const std::string_view member : members_)
    words_.insert(words_.end(), {degrees(*longitude, 180), degrees(*latitude, kMostLatitude), member});
  send_items(verb_, true);
}

void RecordCommand::xadd() {
  if (settings_.max_length) {
    words_.emplace_back("MAXLEN");
    if (settings_.trims_roughly) words_.emplace_back("~");
    words_.push_back(arena_->store(std::to_string(*settings_.max_length)));
  }
  words_.emplace_back("*");
  const std::size_t before = words_.size();
  add_flattened();
  if (words_.size() > before) send(verb_, false);
}

void RecordCommand::expire() {
  constexpr std::int64_t kUsualMs = 60'000;
  const Node* const ttl = find(settings_.ttl, settings_.default_ttl_ms.has_value());
  const std::int64_t ms =
      ttl != nullptr ? numbers_.whole(*ttl, *arena_) : settings_.default_ttl_ms.value_or(kUsualMs);
  if (ms <= 0) return;
  words_.push_back(arena_->store(std::to_string(ms)));
  // A default beside a field is a time to live, even where the field is a deadline.
  send(settings_.is_absolute && (ttl != nullptr || !settings_.ttl) ? "PEXPIREAT" : "PEXPIRE", true);
}

void RecordCommand::del() { send(verb_, true); }

void RecordCommand::ts_add() {
  const Node* const value = find(settings_.value);
  const Node* const time = find(settings_.timestamp);
  if (value == nullptr) return;
  words_.push_back(time != nullptr ? arena_->store(std::to_string(numbers_.whole(*time, *arena_)))
                                   : "*"_padded);
  words_.push_back(numbers_.text_of(*value, *arena_));
  if (settings_.retention_ms)
    words_.insert(words_.end(), {"RETENTION", arena_->store(std::to_string(*settings_.retention_ms))});
  words_.insert(words_.end(), {"ON_DUPLICATE", settings_.on_duplicate, "LABELS"});
  const std::size_t before = words_.size();
  for (const auto& [label, field] : settings_.labels) {
    if (const Node* node = find(field, true))
      words_.insert(words_.end(), {label, text_or_json(*node, *arena_)});
  }
  if (words_.size() == before) words_.pop_back();
  send(verb_, time != nullptr && settings_.on_duplicate != "SUM" && settings_.on_duplicate != "BLOCK");
}

void RecordCommand::ft_sugadd() {
  const Node* const text = find(settings_.value);
  if (text == nullptr) return;
  words_.insert(words_.end(), {text_or_json(*text, *arena_), score()});
  if (settings_.increments) words_.emplace_back("INCR");
  if (const Node* payload = find(settings_.payload, true))
    words_.insert(words_.end(), {"PAYLOAD", text_or_json(*payload, *arena_)});
  send(verb_, !settings_.increments);
}

}  // namespace rdbkit::rows
