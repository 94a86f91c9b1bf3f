#include "job_state.h"

#include <algorithm>
#include <span>

#include "rdbkit/resp/reader.h"
#include "stored_fields.h"

namespace rdbkit::sync {
namespace {

using Request = target::Client::Request;

void pass_member(std::string_view member, const JobState::MemberHandler& handler) {
  if (member.size() <= KeyName::kDbBytes || !std::string_view("pdo").contains(member.front()))
    fail_stored_state();
  handler(static_cast<MemberKind>(member.front()), KeyName::decode(member.substr(1)));
}

// A user without SMEMBERS can run a job whose sets are empty, which GET shows.
void require_missing_sets(target::Client& client, const std::vector<Request>& requests) {
  try {
    client.require_all(requests);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::refused) throw;
    fail(ErrorKind::refused,
         "the target refuses SMEMBERS, which reads the job's lists of keys; allow +smembers");
  }
}

std::uint16_t count_key_sets(bool is_cluster) { return is_cluster ? kSlotCount : 1; }

}  // namespace

filter::KeyScope JobState::make_scope() const {
  filter::KeyScope scope(settings_.rules);
  if (get_conflict_mode(settings_) == ConflictMode::skip && !preexisting_keys_.empty())
    scope.add_skip_predicate(
        [this](KeyName /*source*/, KeyName target) { return preexisting_keys_.contains(target); });
  return scope;
}

JobRecord JobState::get_record() const {
  const std::lock_guard lock(mutex_);
  return record_;
}

std::optional<JobRecord> JobState::load_record(target::Client& client) {
  const std::string stored = client.require_for_key({"GET", keys().record()}).text;
  if (stored.empty()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return record_ = JobRecord::decode(stored);
}

void JobState::update_record(target::Client& client, const std::function<void(JobRecord&)>& edit) {
  const std::lock_guard lock(mutex_);
  edit(record_);
  client.require_for_key({"SET", keys().record(), record_.encode()});
}

std::string JobState::register_job(target::Client& client, const std::set<std::string>& upstream_ids) {
  const std::string uid = get_record().uid;
  return update_registry(client, [&](Registry& jobs) {
    auto job = std::ranges::find(jobs, keys().id(), &RegisteredJob::id);
    if (job == jobs.end()) job = jobs.emplace(job);
    if (job->uid != uid) *job = {keys().id(), uid, false, settings_.rules, {}};
    job->upstream_ids.insert_range(upstream_ids);
  });
}

std::vector<filter::KeyScope> JobState::get_other_scopes(std::string_view registry,
                                                         bool includes_finished) const {
  std::vector<filter::KeyScope> scopes;
  for (const RegisteredJob& job : decode_registry(registry)) {
    if (job.id != keys().id() && (includes_finished || !job.is_finished)) scopes.emplace_back(job.rules);
  }
  return scopes;
}

std::string JobState::get_key_set_name(bool is_cluster, std::uint16_t slot) const {
  return is_cluster ? keys().key_set() + tag_for_slot(slot) : keys().key_set();
}

// A reply is streamed, since one set can be larger than our memory.
void JobState::read_members(target::Client& client, const MemberHandler& handler) const {
  const bool is_cluster = client.servers().is_cluster();
  std::vector<Request> redirected;
  std::vector<Request> denied;
  client.retry([&] {
    std::vector<std::pair<std::size_t, Request>> sent;
    for (std::uint16_t slot = 0; slot < count_key_sets(is_cluster); ++slot) {
      sent.push_back(
          {client.servers().owner(slot), {slot, {"SMEMBERS", get_key_set_name(is_cluster, slot)}}});
      client.at(sent.back().first).send({"SMEMBERS", sent.back().second.words[1]});
    }
    for (auto& [server_index, request] : sent) {
      net::Connection& server = client.at(server_index);
      const resp::Reply header = resp::read_reply_header(server);
      if (header.is_error("NOPERM")) request.words[0] = "GET";
      if (header.is_error()) (header.is_error("NOPERM") ? denied : redirected).push_back(request);
      for (std::int64_t left = header.is_error() ? 0 : header.number; left > 0; --left)
        pass_member(server.receive().text, handler);
    }
  });
  require_missing_sets(client, denied);
  for (const resp::Reply& members : client.require_all(redirected)) {
    for (const resp::Reply& member : members.items) pass_member(member.text, handler);
  }
}

void JobState::write_changes(StateChanges& changes, bool is_cluster, const CommandHandler& handler) const {
  constexpr std::size_t kMaxArgumentCount = 1000;
  if (is_cluster) std::ranges::stable_sort(changes, {}, &StateChange::slot);
  for (auto change = changes.begin(); change != changes.end();) {
    const bool is_addition = change->is_addition;
    const std::uint16_t slot = change->slot;
    std::vector<std::string> arguments = {is_addition ? "SADD" : "SREM", get_key_set_name(is_cluster, slot)};
    while (change != changes.end() && change->is_addition == is_addition &&
           (!is_cluster || change->slot == slot) && arguments.size() < kMaxArgumentCount)
      arguments.push_back(std::move((change++)->member));
    handler(std::move(arguments), slot);
  }
  changes.clear();
}

void JobState::store_changes(target::Client& client, StateChanges& changes, bool is_last) const {
  constexpr std::size_t kChangesPerRoundTrip = 8192;
  if (changes.size() < (is_last ? 1 : kChangesPerRoundTrip)) return;
  std::vector<Request> requests;
  write_changes(changes, client.servers().is_cluster(),
                [&](std::vector<std::string> arguments, std::uint16_t slot) {
                  requests.push_back({slot, std::move(arguments)});
                });
  client.select(0);
  client.require_all(requests);
}

void JobState::write_fixed_keys(const std::string& registry, const CommandHandler& handler) const {
  const auto write = [&](const std::string& key, const std::string& value) {
    handler({"SET", key, value}, slot_of(key));
  };
  write(keys().owner(), std::to_string(lock_.run()));
  write(keys().record(), get_record().encode());
  if (!registry.empty()) write(std::string(JobKeys::kRegistry), registry);
}

void JobState::erase_members(target::Client& client) const {
  const bool is_cluster = client.servers().is_cluster();
  std::vector<Request> requests;
  requests.reserve(count_key_sets(is_cluster));
  for (std::uint16_t slot = 0; slot < count_key_sets(is_cluster); ++slot)
    requests.push_back({slot, {"DEL", get_key_set_name(is_cluster, slot)}});
  client.require_all(requests);
}

void JobState::erase(target::Client& client) const {
  erase_members(client);
  update_registry(client, [&](Registry& jobs) {
    for (RegisteredJob& job : jobs) job.is_finished = job.is_finished || job.id == keys().id();
    if (std::ranges::all_of(jobs, &RegisteredJob::is_finished)) jobs.clear();
  });
  client.require_for_key({"DEL", keys().record()});
}

}  // namespace rdbkit::sync
