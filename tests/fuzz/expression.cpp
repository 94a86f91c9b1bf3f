#include "rows/expression.h"

#include "fuzz.h"
#include "rows/json.h"

void rdbkit::fuzz::run(PaddedView input) {
  static const Buffer kRecord(
      R"({"a":"Zoë 1,5","n":7,"x":-1.5e3,"l":[1,"b",null],"o":{"p":{}},"t":"2024-03-01"})");
  Arena arena;
  rows::Row row;
  rows::JsonParser().add_contents(kRecord.view(), row, arena);
  rows::FieldNames names(nullptr);
  rows::NumberReader numbers(std::nullopt);
  rows::Scope scope = {names, rows::TimeFormat::of_java("yyyy-MM-dd"), numbers};
  scope.variables["v"] = {rows::Node::Kind::integer, Buffer("1")};
  scope.row = &row;
  scope.arena = &arena;
  compile(input, scope)();
}
