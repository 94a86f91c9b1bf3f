// A record passes the expressions, the regexes, the filters and the set filters, and then becomes commands.

#include <deque>

#include "expression.h"
#include "operations.h"
#include "record_command.h"

namespace rdbkit::rows {
namespace {

using Destination = std::function<target::Destination&()>;

// Runs `action`; if that finds the record bad, marks it so.
template <typename Action>
void try_on(Row& row, const Action& action) {
  if (!row.problem.empty() || row.is_dropped) return;
  try {
    action();
  } catch (const Error& error) {
    row.problem = error.cause();
  }
}

class RecipeMapper final : public Mapper {
 public:
  using Variables = std::map<std::string, Scope::Variable>;

  RecipeMapper(const Recipe& recipe, const std::vector<std::string>* columns, Destination destination,
               NumberReader& numbers, Variables* counters)
      : recipe_(recipe),
        destination_(std::move(destination)),
        counters_(counters),
        names_(recipe.make_first_step ? nullptr : columns),
        scope_{names_, TimeFormat::of_java(recipe.date_format), numbers} {
    if (recipe.make_first_step) steps_.push_back(recipe.make_first_step(numbers));
    for (const auto& [name, text] : recipe.variables) define(name, text);
    for (const auto& [name, text] : recipe.expressions) add_expression(name, text);
    for (const auto& [name, pattern] : recipe.regexes) add_regex(name, pattern);
    for (const std::string& text : recipe.filters)
      steps_.emplace_back([filter = compile(text, scope_)](Row& row, Arena& /*arena*/) {
        row.is_dropped = row.is_dropped || !filter().truth();
      });
    for (const SetFilter& filter : recipe.set_filters) set_members_.emplace_back(filter.member, names_);
    for (const CommandSettings& command : recipe.commands) {
      if (command.verb != "noop") commands_.emplace_back(command, recipe, numbers, names_);
    }
  }
  RecipeMapper(const RecipeMapper&) = delete;
  RecipeMapper& operator=(const RecipeMapper&) = delete;
  // Counters go on in the next file.
  ~RecipeMapper() override {
    if (counters_ != nullptr) *counters_ = std::move(scope_.variables);
  }

  [[nodiscard]] const FieldNames& names() const { return names_; }
  [[nodiscard]] bool has_counters() const { return scope_.has_counters; }

  void prepare(Rows& rows) override {
    scope_.arena = &rows.arena;
    scope_.index = rows.first_index;
    for (Row& row : steps_.empty() ? std::span<Row>() : rows) {
      scope_.row = &row;
      for (const Recipe::Step& step : steps_) try_on(row, [&] { step(row, rows.arena); });
      ++scope_.index;
    }
    for (std::size_t index = 0; index < set_members_.size(); ++index)
      filter_by_set(recipe_.set_filters[index], set_members_[index], rows);
  }

  flow::Fate write(const Row& row, Arena& arena, CommandWriter& out, Remarks& remarks) override {
    for (RecordCommand& command : commands_) command.write(row, arena, out, remarks);
    return flow::Fate::written;
  }

 private:
  void define(const std::string& name, const std::string& text) {
    const Row nothing;
    scope_.row = &nothing;
    scope_.arena = &scope_.constants;
    const Value value = compile(text, scope_)();
    scope_.row = nullptr;
    if (value.is_null())
      fail(ErrorKind::usage, "--var {}: {} is no constant; write text in single quotes", name, text);
    const bool goes_on = counters_ != nullptr && counters_->contains(name);
    scope_.variables[name] =
        goes_on ? std::move(counters_->at(name)) : Scope::Variable{value.kind, Buffer(value.text)};
  }

  void add_expression(const std::string& name, const std::string& text) {
    // `a=a?:0` may give a default to a field that the input never has.
    const bool is_default = text.starts_with(name) && trim(text.substr(name.size())).starts_with("?:");
    if (is_default) static_cast<void>(names_.make(name, true));
    Expression expression = compile(text, scope_);
    steps_.emplace_back([this, expression = std::move(expression),
                         field = scope_.constants.store(names_.make(
                             name, text == "null" || text.contains(name)))](Row& row, Arena& /*arena*/) {
      scope_.removed.clear();
      const Value value = expression();
      const Node single = {field, value.text, 1, value.kind};
      row.set(field, value.container != nullptr || value.is_null() ? value.container : &single);
      for (const PaddedView removed : scope_.removed) {
        if (removed != field) row.set(removed, nullptr);
      }
    });
  }

  void add_regex(const std::string& name, const std::string& pattern) {
    const filter::Regex regex(pattern, filter::Regex::Extent::anywhere);
    if (regex.groups().empty())
      fail(ErrorKind::usage, "--regex {}: the pattern has no named group, such as (?<city>\\w+)", name);
    const std::string source = names_.use(name);
    std::vector<std::pair<PaddedView, std::uint32_t>> groups;
    for (const filter::Regex::Group& group : regex.groups())
      groups.emplace_back(scope_.constants.store(names_.make(group.name)), group.number);
    steps_.emplace_back([this, regex, source, groups](Row& row, Arena& arena) {
      const Value value = Value::of(row.fields().find_path(source));
      if (value.is_null()) return;
      scope_.matcher.set_text(text_of(value));
      if (!scope_.matcher.matches(regex)) return;
      for (const auto& [field, number] : groups) {
        const std::optional<PaddedView> text = scope_.matcher.group(number);
        if (const Node node = {field, arena.store(text.value_or(PaddedView()))}; text) row.set(field, &node);
      }
    });
  }

  void filter_by_set(const SetFilter& filter, Joiner& joiner, Rows& rows) {
    constexpr std::size_t kMembersAtOnce = 1000;
    std::vector<target::Client::Request> requests;
    std::vector<Row*> asked;
    Remarks unused;
    for (Row& row : rows) {
      try_on(row, [&] {
        const std::string_view member = joiner.join(row, rows.arena, unused);
        if (asked.size() % kMembersAtOnce == 0)
          requests.push_back({slot_of(filter.set), {"SMISMEMBER", filter.set}});
        requests.back().words.emplace_back(member);
        asked.push_back(&row);
      });
    }
    if (!client_) client_.emplace(destination_().new_client());
    client_->select(recipe_.db);
    const std::vector<resp::Reply> replies = client_->require_all(requests);
    for (std::size_t index = 0; index < asked.size(); ++index)
      asked[index]->is_dropped =
          (replies[index / kMembersAtOnce][index % kMembersAtOnce].number == 1) != filter.keeps_members;
  }

  const Recipe& recipe_;
  Destination destination_;
  Variables* counters_;
  FieldNames names_;
  Scope scope_;
  std::vector<Recipe::Step> steps_;
  std::deque<Joiner> set_members_;
  std::deque<RecordCommand> commands_;
  std::optional<target::Client> client_;
};

class RecipeMapping final : public Mapping {
 public:
  RecipeMapping(const Recipe& recipe, Destination destination)
      : recipe_(recipe), destination_(std::move(destination)), numbers_(recipe.decimal_separator) {
    const RecipeMapper trial(recipe, nullptr, destination_, numbers_, nullptr);
    if (!recipe.make_first_step) wanted_ = trial.names().wanted();
    is_serial_ = trial.has_counters();
  }

  std::unique_ptr<Mapper> make_mapper(const std::vector<std::string>* columns) override {
    return std::make_unique<RecipeMapper>(recipe_, columns, destination_, numbers_,
                                          is_serial_ ? &counters_ : nullptr);
  }
  [[nodiscard]] std::vector<std::string> wanted_fields() const override { return wanted_; }
  [[nodiscard]] bool is_serial() const override { return is_serial_; }
  void review(const Row* row) override { row != nullptr ? numbers_.check_marks() : numbers_.forget_marks(); }

 private:
  const Recipe& recipe_;
  Destination destination_;
  NumberReader numbers_;
  std::vector<std::string> wanted_;
  bool is_serial_ = false;
  RecipeMapper::Variables counters_;
};

}  // namespace

std::unique_ptr<Mapping> map_by_recipe(const Recipe& recipe, const Destination& destination) {
  return std::make_unique<RecipeMapping>(recipe, destination);
}

}  // namespace rdbkit::rows
