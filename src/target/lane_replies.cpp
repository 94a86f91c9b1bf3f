// What the target's replies mean for a key: its fate, or its next step.
#include <utility>

#include "lane.h"
#include "rdbkit/target/evictions.h"

namespace rdbkit::target {
namespace {

using flow::Fate;
using resp::Reply;
using Purpose = Task::Purpose;
using Step = Item::Step;
using Way = Unit::Way;

Item at_step(Item item, Step step) {
  item.step = step;
  return item;
}

std::string_view describe(Way way, Step step) {
  if (way == Way::mset || way == Way::set) return "SET";
  if (way == Way::restore || way == Way::restore_relative) return "RESTORE";
  if (step == Step::write) return "the commands that build it";
  if (step == Step::set_deadlines) return "its deadline";
  return step == Step::remove ? "DEL" : "to look it up";
}

}  // namespace

void Lane::end(Fate fate) {
  ++counts_.keys[fate];
  backoff_.renew();
}

void Lane::again(Item item, std::size_t server) { follow_ups_[server].push_back(item); }

void Lane::settle(const Unit& unit, Item item, const Reply& reply) {
  if (reply.is_error()) [[unlikely]]
    return settle_refusal(unit, item, reply);
  switch (unit.way) {
    case Way::expired:
      return end(Fate::expired);
    case Way::skipped:
      return end(Fate::skipped);
    case Way::needs_look:
      return again(at_step(item, Step::look), number_);
    case Way::staged:
      if (reply.number == 0) return settle_existing(item);
      return end(reply.number > 0 ? Fate::written : Fate::expired);
    case Way::mset:
      if (reply.kind != Reply::Kind::integer || reply.number != 0) return end(Fate::written);
      item.goes_alone = true;
      return again(item, number_);
    case Way::set:
      return reply.kind == Reply::Kind::nil ? settle_existing(item) : end(Fate::written);
    case Way::restore_relative:
      return again(at_step(item, Step::set_deadlines), number_);
    case Way::other:
      return settle_step(item, reply);
    default:
      return end(Fate::written);
  }
}

void Lane::settle_step(Item item, const Reply& reply) {
  const Purpose purpose = crew_.task.purpose;
  const bool writes = purpose != Purpose::find && purpose != Purpose::remove_same;
  const bool is_absent = item.step == Step::look ? reply.number == 0 : reply.kind == Reply::Kind::nil;
  if (item.step == Step::set_deadlines || item.step == Step::remove) return end(Fate::written);
  if (purpose == Purpose::confirm) {
    if (is_absent && commands_.outlasts(*item.key, kDeadlineToleranceMs))
      ++counts_.losses[rdb::Loss::evicted_key];
    return end(Fate::skipped);
  }
  if (is_absent) {
    // A small value is then built in place. A big one is still renamed only if the name is free.
    item.was_absent = item.step == Step::look;
    item.replaces = item.was_absent && item.key->stored.in_memory();
    return writes ? again(at_step(item, Step::write), number_) : end(Fate::skipped);
  }
  if (item.step == Step::look) return settle_existing(item);
  if (item.step == Step::compare && reply.number == 1)
    return again(at_step(item, Step::compare_deadline), number_);
  if (item.step == Step::compare_deadline && reply.number == 1)
    return again(at_step(item, writes ? Step::set_deadlines : Step::remove), number_);
  item.is_in_doubt = false;
  settle_existing(item);
}

void Lane::settle_existing(Item item) {
  if (item.is_in_doubt && crew_.task.purpose != Purpose::find)
    return again(at_step(item, Step::compare), number_);
  ++counts_.existing_keys;
  crew_.note_existing(*sent_.front().errand.parcel, *item.key);
  end(Fate::skipped);
}

bool Lane::withdraw_ability(const Unit& unit, const Reply& reply) {
  Abilities& abilities = crew_.abilities;
  const bool restores = unit.way == Way::restore || unit.way == Way::restore_relative;
  if (unit.way == Way::mset) {
    abilities.has_mset = false;
  } else if (unit.way == Way::set && (is_unavailable(reply) || is_bad_syntax(reply))) {
    abilities.has_set = abilities.has_mset = false;
  } else if (restores && unit.has_options && is_bad_syntax(reply)) {
    abilities.has_restore_options = false;
  } else if (restores && unit.has_other_way && is_unavailable(reply)) {
    abilities.has_restore = false;
  } else {
    return false;
  }
  return true;
}

// An item without a key stands for the SELECT before the next errand.
Error Lane::make_error(const Unit& unit, const Item& item, const Reply& reply) {
  const bool is_select = item.key == nullptr;
  const rdb::Record& key = is_select ? *next_.items.front().key : *item.key;
  return get_connection().refusal(is_select ? "SELECT" : describe(unit.way, item.step), reply, "",
                                  {.db = key.db, .key = key.key});
}

void Lane::schedule_retry(const Unit& unit, Item item, const Reply& reply, ServerSession::Route route) {
  // Two nodes may redirect to each other until the cluster has converged.
  constexpr std::uint8_t kMaxImmediateRedirects = 4;
  // A staged value and its name must be on one node, so they wait until their slot has moved.
  const bool waits_for_migration = unit.way == Way::staged && route.needs_asking;
  const bool is_redirect = classify_reply(reply) == ReplyKind::redirect && !waits_for_migration;
  crew_.servers.count_failures(is_redirect ? "slot" : "respond");
  if (is_redirect && item.redirects < kMaxImmediateRedirects) {
    ++item.redirects;
  } else if (!trouble_) {
    trouble_ = make_error(unit, item, reply);
  }
  item.needs_asking = route.needs_asking && !waits_for_migration;
  if (item.key != nullptr) again(item, waits_for_migration ? number_ : route.server);
}

void Lane::settle_refusal(const Unit& unit, Item item, const Reply& reply) {
  const bool is_select = item.key == nullptr;
  if (!is_select && classify_reply(reply) == ReplyKind::key_exists) return settle_existing(item);
  if (const auto route = session_.route_retry(reply, number_, is_select ? 0 : slot_of(item.key->key)))
    return schedule_retry(unit, item, reply, *route);
  crew_.servers.count_failures("respond");
  if (withdraw_ability(unit, reply)) return again(item, number_);
  if (!is_select && item.step == Step::compare_deadline && item.key->expires() && !unit.reads_clock &&
      is_unavailable(reply)) {
    crew_.abilities.has_pexpiretime = false;
    return again(item, number_);
  }
  if (is_select || !is_unavailable(reply) ||
      (item.step != Step::compare && item.step != Step::compare_deadline))
    throw make_error(unit, item, reply);
  // The value cannot be compared, but in a target that was empty it is ours.
  item.is_in_doubt = false;
  item.replaces = true;
  const Step step = crew_.task.purpose == Purpose::remove_same ? Step::remove : Step::write;
  return crew_.task.target_was_empty ? again(at_step(item, step), number_) : settle_existing(item);
}

}  // namespace rdbkit::target
