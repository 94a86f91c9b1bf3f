#include "rdbkit/memory/model.h"

#include <fmt/core.h>

#include <array>

namespace rdbkit::memory {
namespace {

// Each is the one before it, with what has changed.
constexpr auto kModels = [] {
  std::array<Model, 7> list;
  Model model = {.server = "redis-6.2"};
  list[0] = model;

  model.server = "redis-7.0";
  model.packing = rdb::Container::listpack;
  model.table_bytes = 56;
  model.quicklist_node_bytes = 40;
  model.stream_bytes = 80;
  model.group_bytes = 40;
  list[1] = model;

  model.server = "redis-7.2";
  model.has_small_forms = true;
  model.consumer_bytes = 32;
  list[2] = model;

  model.server = "redis-7.4";
  model.has_field_ttls = true;
  model.expiring_listpack_bytes = 32;
  list[3] = model;

  model.server = "redis-8.6";
  model.design = Model::Design::redis;
  model.table_metadata_bytes = 8;
  model.quicklist_bytes = 48;
  model.skiplist_bytes = 40;
  model.expiring_listpack_bytes = 24;
  model.radix_tree_bytes = 32;
  model.stream_bytes = 160;
  model.group_bytes = 56;
  model.pending_bytes = 64;
  list[4] = model;

  model.server = "redis-8.8";
  model.group_bytes = 64;
  list[5] = model;

  model = list[3];
  model.server = "valkey-9.1";
  model.design = Model::Design::valkey;
  model.table_bytes = 80;
  model.skiplist_bytes = 0;
  model.expiring_listpack_bytes = 0;
  model.radix_tree_bytes = 32;
  list[6] = model;
  return list;
}();

struct Era {
  std::string_view product;
  std::pair<int, int> since;
  std::string_view model;
};

// Which model is nearest to a release, oldest first.
constexpr auto kEras = std::to_array<Era>({
    {"redis", {0, 0}, "redis-6.2"},
    {"redis", {7, 0}, "redis-7.0"},
    {"redis", {7, 2}, "redis-7.2"},
    {"redis", {7, 4}, "redis-7.4"},
    {"redis", {8, 2}, "redis-8.6"},
    {"redis", {8, 8}, "redis-8.8"},
    {"valkey", {0, 0}, "redis-7.2"},
    {"valkey", {8, 1}, "valkey-9.1"},
});

}  // namespace

std::span<const Model> models() { return kModels; }

ModelChoice model_for(const rdb::Dialect& server) {
  const bool is_valkey = server.family == rdb::Family::valkey || server.name.starts_with("valkey");
  const std::string_view product = is_valkey ? "valkey" : "redis";
  std::string_view nearest;
  for (const Era& era : kEras) {
    if (era.product == product && era.since <= server.release) nearest = era.model;
  }
  ModelChoice choice = {*std::ranges::find(kModels, nearest, &Model::server), ""};
  const std::string name = fmt::format("{}-{}.{}", product, server.release.first, server.release.second);
  if (name != nearest)
    choice.remark = fmt::format("{} has no memory model; sizes are those of {}", name, nearest);
  return choice;
}

ModelChoice model_for(const rdb::DumpInfo& dump) {
  // A dump that was converted still names the server that it came from.
  const auto writer = rdb::Dialect::of_release(dump.server_product, dump.server_version);
  const bool names_writer = writer && writer->version == dump.version;
  ModelChoice choice =
      model_for(names_writer ? *writer : rdb::Dialect::of_version(dump.version).value_or(rdb::Dialect()));
  choice.model.keeps_packed = true;
  if (!names_writer) {
    choice.remark =
        fmt::format("a dump of RDB version {} does not name a server that writes it; sizes are those of {}",
                    dump.version, choice.model.server);
  }
  return choice;
}

}  // namespace rdbkit::memory
