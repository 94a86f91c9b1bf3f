// The lane's pipeline. What the replies mean for a key is in lane_replies.cpp.
#include "lane.h"

#include <utility>

#include "rdbkit/base/text.h"
#include "rdbkit/target/evictions.h"
#include "same_value.h"
#include "staging.h"

namespace rdbkit::target {
namespace {

using namespace std::chrono_literals;
using resp::Reply;

}  // namespace

Lane::Lane(Crew& crew, std::size_t server)
    : crew_(crew),
      number_(server),
      session_(crew.servers, crew.stop),
      out_(limits::kBatchBytes, [this](PaddedView bytes) { write(bytes); }),
      commands_(crew, out_),
      backoff_(session_.make_backoff()),
      thread_([this] { serve(); }) {}

void Lane::push(Errand errand) {
  const std::lock_guard lock(mutex_);
  queue_.push_back(std::move(errand));
  pushed_.notify_one();
}

void Lane::join() {
  push({});
  thread_.join();
}

void Lane::serve() {
  try {
    while (true) {
      if (sent_.empty()) back_off();
      try {
        step();
      } catch (const Error& error) {
        session_.recover_or_rethrow(error, backoff_);
        requeue_unconfirmed();
      }
    }
  } catch (...) {
    crew_.add(counts_);
    crew_.fail_with(std::current_exception());
  }
}

void Lane::back_off() {
  const std::optional<Error> last_error = std::exchange(trouble_, std::nullopt);
  if (last_error && !backoff_.pause(crew_.stop)) throw Error(*last_error);
}

void Lane::step() {
  crew_.stop.check();
  if (trouble_) return settle_all();
  // Under a rate limit the window fills slowly, and a refusal must not wait for that.
  const bool has_room = sent_.empty() || (sent_bytes_ < window_bytes_ &&
                                          std::chrono::steady_clock::now() - sent_.front().began < 1s);
  if (has_room && take_errand()) {
    send_errand();
  } else if (!sent_.empty()) {
    settle_oldest();
  }
}

bool Lane::take_errand() {
  std::unique_lock lock(mutex_);
  if (sent_.empty() && !next_.parcel) pushed_.wait(lock, [&] { return !queue_.empty(); });
  if (!next_.parcel && !queue_.empty()) {
    next_ = std::move(queue_.front());
    queue_.pop_front();
  }
  return next_.parcel != nullptr;
}

void Lane::send_errand() {
  const std::uint64_t db = next_.items.front().key->db;
  // Commands behind a SELECT that is refused would run in the wrong database.
  if (!session_.has_selected(number_, db)) settle_all();
  session_.connect(number_);
  watch_evictions();
  if (const Reply reply = session_.select_db(number_, db); reply.is_error())
    return settle_refusal({}, {}, reply);
  const auto writes =
      static_cast<std::uint64_t>(std::ranges::count(next_.items, Item::Step::write, &Item::step));
  crew_.key_rate.spend(writes, crew_.stop);

  Sent& sent = sent_.emplace_back(Sent{.errand = std::exchange(next_, {}), .units = {}});
  commands_.prepare(sent.errand.items);
  bool is_staged = false;
  for (std::span<const Item> rest = sent.errand.items; !rest.empty();
       rest = rest.subspan(sent.units.back().items)) {
    // It counts as large while it is written, since a server hangs up on an argument above its limit.
    sent.units.push_back({.is_large = !rest.front().key->stored.in_memory()});
    sent.errand.parcel->at(*rest.front().key, [&] { sent.units.back() = commands_.write(rest); });
    is_staged = is_staged || sent.units.back().way == Unit::Way::staged;
  }
  out_.flush();
  if (writes > 0) crew_.servers.count(metrics::Metric::sent, number_, writes, sent.began);
  if (is_staged) settle_all();
}

void Lane::write(PaddedView bytes) {
  sent_.back().bytes += bytes.size();
  sent_bytes_ += bytes.size();
  for (std::string_view rest = bytes; !rest.empty();) {
    crew_.stop.check();
    const std::size_t size = crew_.byte_rate.step(rest.size());
    crew_.byte_rate.spend(size, crew_.stop);
    get_connection().write(rest.substr(0, size));
    rest.remove_prefix(size);
  }
}

void Lane::settle_all() {
  while (!sent_.empty()) settle_oldest();
}

void Lane::settle_oldest() {
  Sent& sent = sent_.front();
  for (; sent.settled_units < sent.units.size(); ++sent.settled_units) {
    const Unit& unit = sent.units[sent.settled_units];
    const auto items = std::span(sent.errand.items).subspan(sent.settled_items, unit.items);
    // Staging needs the connection to itself.
    if (unit.way == Unit::Way::staged && sent.units.size() > 1) {
      push({sent.errand.parcel, {items.front()}});
    } else {
      const Reply reply =
          unit.way == Unit::Way::staged ? stage(items.front()) : read_replies(unit, items.front());
      for (const Item& item : items) settle(unit, item, reply);
      if (unit.replies > 0 || unit.way == Unit::Way::staged) backoff_.reset_disconnect_count();
    }
    sent.settled_items += unit.items;
  }
  hand_over();
  sent_bytes_ -= sent.bytes;
  window_bytes_ = std::min(kWindowBytes, window_bytes_ + sent.bytes / 4);
  sent_.pop_front();
}

// The first error among a unit's replies, or else the last of them. For a comparison, 1 if the key is equal.
Reply Lane::read_replies(const Unit& unit, const Item& item) {
  if (item.step == Item::Step::compare_deadline)
    return compare_expiry(*item.key, unit, get_connection(), commands_);
  Reply answer;
  for (std::uint32_t left = unit.replies; left > 0; --left) {
    const bool is_dump = item.step == Item::Step::compare && left == 1;
    Reply reply = is_dump ? resp::read_reply_header(get_connection()) : get_connection().receive();
    if (is_dump && reply.kind == Reply::Kind::bulk) {
      reply.number = is_same_value(*item.key, get_connection(), static_cast<std::uint64_t>(reply.number),
                                   commands_, crew_.spool)
                         ? 1
                         : 0;
    }
    if (answer.is_error()) continue;
    const Reply* const error = reply.first_error();
    answer = error == nullptr ? std::move(reply) : Reply::error(error->text);
  }
  if (answer.text.starts_with("ERR Protocol error"))
    fail(ErrorKind::link, "{} refused a command: {}", get_connection().name(), answer.text);
  return answer;
}

Reply Lane::stage(const Item& item) {
  Staging staging(item, crew_, commands_, get_connection(), [this](PaddedView bytes) { write(bytes); });
  const net::Endpoint endpoint = get_connection().endpoint();
  try {
    Reply reply = staging.run();
    if (!reply.is_error()) return reply;
    // The connection may stand in the middle of a command.
    session_.disconnect_all();
    session_.connect(number_);
    staging.clean_up(endpoint);
    return reply;
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::link) throw;
    session_.disconnect_all();
    staging.clean_up(endpoint);
    throw;
  }
}

void Lane::post_counts() const {
  using flow::Fate;
  const Servers& servers = crew_.servers;
  servers.count(metrics::Metric::confirmed, number_, counts_.keys[Fate::written], sent_.front().began);
  servers.count_failures("expired", counts_.keys[Fate::expired]);
  servers.count_failures("respond", counts_.existing_keys);
  servers.count_failures("unsupported", counts_.keys[Fate::skipped] - counts_.existing_keys);
}

void Lane::hand_over() {
  if (crew_.task.writes()) post_counts();
  crew_.add(std::exchange(counts_, {}));
  for (auto& [server, items] : std::exchange(follow_ups_, {}))
    crew_.hand_to(server, {sent_.front().errand.parcel, std::move(items)});
}

void Lane::requeue_unconfirmed() {
  out_.clear();
  crew_.servers.count(metrics::Metric::reconnects, number_, 1);
  if (!sent_.empty()) hand_over();
  std::vector<Errand> parts;
  for (Sent& sent : std::exchange(sent_, {})) {
    const bool has_large = std::ranges::any_of(sent.units, &Unit::is_large);
    if (has_large && !crew_.abilities.knows_limits)
      crew_.abilities.max_argument_bytes = Abilities::kLeastBulkBytes;
    std::vector<Item>& items = sent.errand.items;
    items.erase(items.begin(), items.begin() + static_cast<std::ptrdiff_t>(sent.settled_items));
    crew_.servers.count_failures("failed", items.size());
    for (Item& item : items) {
      item.is_in_doubt = true;
      ++item.lost_links;
    }
    const std::size_t step = std::max<std::size_t>(items.size() / 8, 16);
    for (std::size_t first = 0; first < items.size(); first += step) {
      const auto part = std::span(items).subspan(first, std::min(step, items.size() - first));
      parts.push_back({sent.errand.parcel, {part.begin(), part.end()}});
    }
  }
  sent_bytes_ = window_bytes_ = 0;
  if (const std::lock_guard lock(mutex_); !parts.empty()) queue_.insert_range(queue_.begin(), parts);
  if (backoff_.get_disconnect_count() > 1) crew_.stop.sleep(crew_.servers.settings().uri.link.retry_interval);
}

void Lane::watch_evictions() {
  const auto now = std::chrono::steady_clock::now();
  const Settings& settings = crew_.servers.settings();
  if (now - watched_ < 500ms || settings.allow_loss || settings.tolerates_other_evictions) return;
  watched_ = now;
  if (net::info_number(crew_.servers.first_info(number_), "maxmemory") == 0) return;
  settle_all();
  refuse_evictions(get_connection().name(), crew_.servers.evictions(number_, get_connection()));
}

}  // namespace rdbkit::target
