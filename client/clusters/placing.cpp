#include "client/clusters/placing.h"

#include "client/caller.h"
#include "client/interrupt.h"
#include "client/last_words.h"
#include "client/output.h"
#include "client/site_names.h"
#include "client/submitting.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

namespace {

// After this long a job counts as accepted, and stays where it is.
constexpr Duration scheduler_awaited_for = 5s;

// The scheduler's words, if it refuses the job. Of an array, the first element tells.
std::optional<std::string> refusal_by_scheduler(RemoteService& service, const std::string& id) {
  const SteadyTime give_up = steady_now() + scheduler_awaited_for;
  const std::string terms =
      filter_term("ids", fmt::format("{}-{}", id, parse_number<ActivityId>(id).value_or(0) + 1));
  std::map<ActivityId, Activity> latest;
  std::string cursor = "0";
  while (steady_now() < give_up) {
    const Listing news =
        find_page(service, terms + filter_term("changedAfter", cursor) + filter_term("wait", "1"), 2);
    cursor = news.change_cursor.value_or("0");
    for (const Activity& activity : news.activities) latest[activity.id] = activity;
    if (latest.empty() || !news.scheduler || !news.scheduler->reachable) return std::nullopt;
    const Activity& whole = latest.begin()->second;
    const Activity& first = whole.is_array() ? latest.rbegin()->second : whole;
    if (was_refused(whole)) return first.reason.text;
    const bool is_on_its_way =
        first.state == State::pending && first.local_id.empty() && first.reason.text == waiting_for_its_turn;
    if (!is_on_its_way && !was_refused(first)) return std::nullopt;
  }
  return std::nullopt;
}

// Any other command with the same key then goes on to another cluster too.
void upload_or_discard(Cluster& cluster, const OutgoingJob& job, const Submitted& copy,
                       const Inputs& inputs) {
  try {
    upload_to_copy(cluster, job, copy, inputs);
    throw_if_interrupted();
  } catch (const std::exception&) {
    discard_copy({&cluster, copy.id});
    throw;
  }
}

}  // namespace

Placer::Placer(Clusters& clusters, ClusterList candidates, SubmitOptions options)
    : clusters_(clusters),
      candidates_(std::move(candidates)),
      options_(std::move(options)),
      inputs_(options_),
      key_{options_.key.empty() ? random_hex() : options_.key, inputs_.digest()},
      untried_(candidates_) {}

// The same job must mean the same everywhere, so it never runs in this folder unless the user says so.
std::string Placer::jsdl_for(const ClientSettings& site) const {
  return job_text(options_for_site(options_, site, /*is_on_cluster=*/false), inputs_.data());
}

std::string Placer::plain_jsdl_for(const ClientSettings& site) const {
  SubmitOptions options = options_;
  options.job = with_site_names(options.job, site_names_in(site), /*is_for_besd=*/false);
  return job_text(options, {});
}

Enquiry Placer::enquiry() const {
  Enquiry enquiry{std::bind_front(&Placer::jsdl_for, this), std::bind_front(&Placer::plain_jsdl_for, this),
                  inputs_.largest_contents(), inputs_.sizes_of_data()};
  if (!options_.key.empty()) enquiry.needs_besd = "only besd has submit keys";
  if (!inputs_.awaited().all().empty() || !options_.outputs.empty())
    enquiry.needs_besd = "only besd takes and gives files";
  return enquiry;
}

OutgoingJob Placer::outgoing_for(const Cluster& cluster, const std::string& moved_from) const {
  const std::string jsdl = jsdl_for(cluster.settings());
  return {jsdl + caller_for(jsdl, options_.wants_here), key_, moved_from};
}

// Sends any inputs that are missing. The service refuses if the key was used for another job.
void Placer::repeat_at(Cluster& cluster) const {
  const OutgoingJob job = outgoing_for(cluster, "");
  try {
    upload_to_copy(cluster, job, submit_copy(cluster, job, inputs_), inputs_);
  } catch (const std::runtime_error& error) {
    fail("{}: {}", cluster.name(), error.what());
  }
}

void Placer::pass_over(Cluster& cluster, const std::string& why) {
  say(fmt::format("passed over {}: {}", cluster.name(), why));
  std::erase(untried_, &cluster);
}

// A slow cluster is waited for only before the lock is taken.
std::vector<Offer> Placer::offers_under_lock() {
  while (true) {
    std::vector<Offer> offers = collect_offers(untried_, enquiry());
    for (const Offer& offer : offers) {
      if (!offer.refusal.empty()) pass_over(*offer.cluster, offer.refusal);
    }
    if (untried_.size() < 2 || !lock_.take()) return offers;
  }
}

// Nothing if the cluster has been passed over.
std::optional<ClusterJob> Placer::try_offer(const Offer& offer, const std::string& moved_from) {
  Cluster& cluster = *offer.cluster;
  try {
    if (offer.is_plain && !moved_from.empty()) fail("it is not besd, so no job can move there");
    if (offer.is_plain) {
      const Submitted submitted = cluster.service().submit(plain_jsdl_for(cluster.settings()), {}, {});
      plain_cluster_ = &cluster;
      lock_.release();
      return ClusterJob{&cluster, submitted.id};
    }
    const OutgoingJob job = outgoing_for(cluster, moved_from);
    const Submitted submitted = submit_copy(cluster, job, inputs_);
    lock_.release();
    for (const auto& ignored : submitted.ignored) say("ignored " + ignored);
    upload_or_discard(cluster, job, submitted, inputs_);
    std::erase(untried_, &cluster);
    return ClusterJob{&cluster, submitted.id};
  } catch (const Unreachable& error) {
    if (offer.is_plain)
      fail("{}: {}; the job may have been submitted there, so it was sent nowhere else", cluster.name(),
           error.what());
    pass_over(cluster, error.what());
  } catch (const std::runtime_error& error) {
    pass_over(cluster, error.what());
  }
  return std::nullopt;
}

// At besd, the job has all of its inputs and is unconfirmed.
ClusterJob Placer::send_to_best(const std::string& moved_from) {
  std::vector<Offer> offers = offers_under_lock();
  for (Offer& offer : offers) {
    if (!offer.refusal.empty()) continue;
    if (const auto job = try_offer(offer, moved_from)) {
      say_overridden_directives(options_.job, site_names_in(offer.cluster->settings()));
      say(why_chosen(offer, offers));
      return *job;
    }
    offer.refusal = "it has refused the job";
  }
  fail("no cluster can take the job, and it has not run");
}

void Placer::require_all_answered() const {
  Strings answering;
  Strings problems;
  for (const Cluster* cluster : candidates_) {
    if (cluster->problem.empty()) answering.push_back(cluster->name());
    if (!cluster->problem.empty()) problems.push_back(cluster->name() + ": " + cluster->problem);
  }
  if (problems.empty()) return;
  const std::string cure =
      answering.empty() ? ""
                        : fmt::format(" If it has never gone there, add --profile {}", join(answering, ","));
  fail(
      "{}\nThe job with the key {} may be there already, so it was not started elsewhere. Give the command "
      "again later.{}",
      join(problems, "\n"), in_quotes(key_.key), cure);
}

const Copy& Placer::last_of_moves(const std::vector<Copy>& copies) {
  auto current = std::ranges::find(copies, false, [](const Copy& copy) { return copy.activity.unconfirmed; });
  for (size_t moves = 0; moves < copies.size(); ++moves) {
    const auto next = std::ranges::find_if(
        copies, [&](const Copy& copy) { return is_successor(current->activity, copy.activity); });
    if (next != copies.end()) current = next;
  }
  return *current;
}

// Some copy has been confirmed, so the job is at the end of that copy's moves.
Placed Placer::resume(const std::vector<Copy>& copies) {
  for (const Copy& copy : copies) {
    if (!copy.activity.unconfirmed && copy.activity.moved_from.empty()) repeat_at(*copy.job.cluster);
    if (copy.activity.has_ended()) std::erase(untried_, copy.job.cluster);
  }
  const Copy& last = last_of_moves(copies);
  const Activity& state = last.activity;
  if (last.awaits_confirmation()) confirm_copy(last.job);
  std::vector<ClusterJob> job{last.job};
  if (!state.moved_to.empty()) follow_moves(clusters_, job);
  if (job.front() != last.job) confirm_copy(job.front());

  // besd may have stopped in the middle of a withdrawal, which then left the job cancelled.
  const bool may_be_half_withdrawn =
      state.state == State::cancelled && !state.cancel_requested && !state.withdrawn;
  // Another command may be moving the job, or see_accepted() will.
  const bool may_move = state.state == State::pending || state.withdrawn || was_refused(state);
  for (const Copy& copy : copies) {
    if (&copy == &last || !copy.awaits_confirmation()) continue;
    const bool is_for_a_move = !copy.activity.moved_from.empty();
    if (is_for_a_move && may_be_half_withdrawn && withdraw_for(last.job, copy.job) && confirm_copy(copy.job))
      job = {copy.job};
    if (!is_for_a_move || !may_move) discard_copy(copy.job);
  }
  if (was_refused(state) && !state.withdrawn) return {see_accepted(last.job)};
  say(fmt::format("the key {} gave the earlier job {}, and nothing new was submitted", in_quotes(key_.key),
                  job.front().name()));
  return {job.front(), true};
}

// One look at all clusters, and the step that it calls for. `ready` is the copy that we know to have all of
// its inputs. Nothing until the job is placed.
std::optional<Placed> Placer::settle_key(std::optional<ClusterJob>& ready) {
  std::vector<Copy> copies = find_copies(candidates_, key_.key);
  if (!std::ranges::all_of(copies, [](const Copy& copy) { return copy.activity.unconfirmed; }))
    return resume(copies);
  require_all_answered();
  for (const Copy& copy : copies) {
    if (!copy.activity.moved_from.empty() && copy.awaits_confirmation())
      fail("the key {} belongs to a job that is moving from {}; name that cluster in --profile too",
           in_quotes(key_.key), printable(copy.activity.moved_from));
    if (copy.activity.has_ended() && std::ranges::count(untried_, copy.job.cluster) > 0)
      pass_over(*copy.job.cluster,
                "an earlier try with this key was given up there; only a new key can go there again");
  }
  std::erase_if(copies, [](const Copy& copy) { return copy.activity.has_ended(); });
  if (copies.empty()) {
    ready = send_to_best("");
    return std::nullopt;
  }
  const ClusterJob first = copies.front().job;
  const bool is_ready = ready && summary_of(*ready).copy_id == copies.front().activity.copy_id;
  if (copies.size() == 1 && is_ready)
    return confirm_copy(*ready) ? std::optional(Placed{see_accepted(*ready)}) : std::nullopt;
  // Commands with the same key have chosen different clusters. All of them keep the earliest copy.
  for (const Copy& later : std::span(copies).subspan(1)) discard_copy(later.job);
  if (is_ready) return std::nullopt;
  repeat_at(*first.cluster);
  std::erase(untried_, first.cluster);
  ready = first;
  return std::nullopt;
}

// The scheduler judges a job only after besd has taken it. If it refuses, the job goes to the next cluster.
ClusterJob Placer::see_accepted(ClusterJob job) {
  while (true) {
    set_last_words(fmt::format("leaving job {0} as it is; see bes status {0}, or stop it with bes cancel {0}",
                               job.name()));
    std::optional<std::string> refusal;
    try {
      refusal = refusal_by_scheduler(job.cluster->service(), job.id);
    } catch (const Unreachable&) {
      return job;
    }
    if (!refusal) return job;
    clear_last_words();
    say(fmt::format("passed over {}: {}", job.cluster->name(), *refusal));
    const ClusterJob copy = send_to_best(job.name());
    hand_over(job, copy);
    job = copy;
  }
}

Placed Placer::place() {
  constexpr int most_looks = 20;
  if (options_.key.empty()) {
    const ClusterJob job = send_to_best("");
    if (job.cluster == plain_cluster_) return {job};
    set_last_words(
        fmt::format("the job is {0}, and may not have been confirmed; to have it only once, give the same "
                    "command again with --key {1}",
                    job.name(), key_.key));
    if (confirm_copy(job)) return {see_accepted(job)};
    clear_last_words();
    fail("{} was cancelled before it could start", job.name());
  }
  std::optional<ClusterJob> ready;
  for (int looks = 0; looks < most_looks; ++looks) {
    if (const auto placed = settle_key(ready)) return *placed;
  }
  fail("the clusters do not agree on the job with the key {}, and it has not run; give the command again",
       in_quotes(key_.key));
}

}  // namespace besd
