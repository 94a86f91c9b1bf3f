#include "rdbkit/convert/value.h"

#include "rdbkit/rdb/walker.h"
#include "rdbkit/rdb/writer.h"
#include "stream_value.h"

namespace rdbkit::convert {
namespace {

using rdb::Element;
using rdb::Encoding;
using rdb::Type;

// A collection without elements is no larger than this.
constexpr std::uint64_t kMaxEmptyValueBytes = 24;

struct MisfitFinder : rdb::Visitor {
  explicit MisfitFinder(rdb::BackLength wanted) : form(wanted) {}

  [[nodiscard]] bool opens_node(std::uint64_t size) const {
    return !found && size > rdb::kSmallestDisputedEntry;
  }
  void node(const rdb::Node& node) { found = rdb::size_if_repacked(node.bytes, form).has_value(); }

  static constexpr rdb::Depth kDepth = rdb::Depth::sizes;
  rdb::BackLength form;
  bool found = false;
};

struct Survey : rdb::Visitor {
  static constexpr rdb::Depth kDepth = rdb::Depth::sizes;

  explicit Survey(const Target& surveyed_for) : target(surveyed_for) {}

  void member(const Element& /*member*/) { ++count; }
  void scored(const Element& /*member*/, double /*score*/) { ++count; }
  void field(const Element& /*name*/, const Element& /*value*/, std::int64_t stored_ms) {
    const std::int64_t expire_at_ms = target.field_deadline(stored_ms);
    const Target::FieldFate fate = target.fate_of_field(expire_at_ms);
    changes_field = changes_field || expire_at_ms != stored_ms || fate != Target::FieldFate::kept;
    if (fate != Target::FieldFate::dropped) ++count;
    if (fate == Target::FieldFate::loses_ttl) ++lost_ttls;
    if (fate == Target::FieldFate::kept && expire_at_ms != 0 &&
        (earliest_ms == 0 || expire_at_ms < earliest_ms)) {
      earliest_ms = expire_at_ms;
    }
  }

  const Target& target;
  std::uint64_t count = 0;
  std::uint64_t lost_ttls = 0;
  std::int64_t earliest_ms = 0;
  bool changes_field = false;
};

struct PlainWriter : rdb::Visitor {
  PlainWriter(const Plan& planned, const Target& written_for, Buffer& buffer)
      : plan(planned), target(written_for), out(buffer) {}

  void member(const Element& member) { rdb::write_string(out, member); }
  void scored(const Element& member, double score) { rdb::write_scored(out, plan.encoding, member, score); }
  void field(const Element& name, const Element& value, std::int64_t stored_ms) {
    const std::int64_t expire_at_ms = target.field_deadline(stored_ms);
    const Target::FieldFate fate = target.fate_of_field(expire_at_ms);
    if (fate == Target::FieldFate::dropped) return;
    rdb::write_field(out, plan.encoding, plan.earliest_field_expiry_ms, name, value,
                     fate == Target::FieldFate::kept ? expire_at_ms : 0);
  }

  const Plan& plan;
  const Target& target;
  Buffer& out;
};

// The server's own loader builds listpacks in the form that it wants, so a misfit goes to it unpacked.
bool has_misfit(const rdb::Record& record, std::optional<rdb::BackLength> form, rdb::Scratch& scratch) {
  const bool has_listpacks =
      record.type == Type::stream || info_of(record.encoding).container == rdb::Container::listpack;
  if (!form || !has_listpacks || record.value().size() * lzf::kMaxRatio < rdb::kSmallestDisputedEntry)
    return false;
  MisfitFinder finder(*form);
  walk(record, scratch, finder);
  return finder.found;
}

Encoding plain_encoding(Type type, bool keeps_ttls, const rdb::Dialect& dialect) {
  if (type == Type::list) return Encoding::list;
  if (type == Type::set) return Encoding::set;
  if (type == Type::sortedset) return dialect.reads(Encoding::zset) ? Encoding::zset : Encoding::zset_text;
  return rdb::plain_hash_encoding(dialect.family, keeps_ttls);
}

void plan_collection(const rdb::Record& record, const Target& target, rdb::Scratch& scratch, Plan& plan) {
  plan.rewrites =
      !target.dialect.reads(record.encoding) || has_misfit(record, target.dialect.back_length, scratch);
  const bool may_change_fields =
      record.type == Type::ttlhash && (target.map_field_deadline || target.drops_due_fields);
  if (!plan.rewrites && !may_change_fields && record.value().size() > kMaxEmptyValueBytes) return;
  Survey survey(target);
  walk(record, scratch, survey);
  plan.is_empty = survey.count == 0;
  plan.rewrites = plan.rewrites || survey.changes_field;
  if (!plan.rewrites) return;
  plan.encoding = plain_encoding(record.type, survey.earliest_ms != 0, target.dialect);
  plan.count = survey.count;
  plan.earliest_field_expiry_ms = survey.earliest_ms;
  plan.losses[rdb::Loss::field_ttl] = survey.lost_ttls;
}

}  // namespace

Plan plan_value(const rdb::Record& record, const Target& target, rdb::Scratch& scratch) {
  Plan plan(record);
  switch (record.type) {
    case Type::string:
    case Type::module:
    case Type::vectorset:
    case Type::array:
      break;
    case Type::stream:
      plan_stream(record, target.dialect, scratch, plan);
      break;
    default:
      plan_collection(record, target, scratch, plan);
  }
  return plan;
}

std::optional<Plan> plan_key(const rdb::Record& record, const Target& target, rdb::Scratch& scratch,
                             rdb::LossCounts& losses) {
  if (!target.admits(record, losses)) return std::nullopt;
  Plan plan = plan_value(record, target, scratch);
  if (plan.rewrites) target.lose(plan.losses, losses);
  return plan;
}

bool has_version_dependent_listpack(const rdb::Record& record, rdb::Scratch& scratch) {
  return has_misfit(record, rdb::BackLength::minimal, scratch) ||
         has_misfit(record, rdb::BackLength::padded, scratch);
}

void write_value(const rdb::Record& record, const Plan& plan, const Target& target, rdb::Scratch& scratch,
                 Buffer& out) {
  if (!plan.rewrites) return record.value().append_to(out);
  if (record.type == Type::stream) return write_stream(record, plan, target.dialect, scratch, out);
  rdb::write_plain_head(out, plan.encoding, plan.count.value_or(0), plan.earliest_field_expiry_ms);
  PlainWriter writer(plan, target, out);
  walk(record, scratch, writer);
}

}  // namespace rdbkit::convert
