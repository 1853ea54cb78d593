#include "client/clusters/moving.h"

#include "client/caller.h"
#include "client/clusters/fetched_inputs.h"
#include "client/output.h"
#include "client/site_names.h"
#include "common/bytes.h"
#include "common/failure.h"

namespace besd {

namespace {

// The job is being followed, so no cluster may hold that up for long.
constexpr Round::Patience while_following{.for_first_answer = 3s};
// A cluster that was too slow is not asked again at once.
constexpr Duration slow_cluster_rests_for = 20s;

bool has_all_data(const Offer& offer, const ExportedJob& job) {
  return std::ranges::all_of(job.data,
                             [&](const std::string& id) { return contains(offer.preview.stored_data, id); });
}

// Nothing if the job has only changed since we last heard of it. Throws if it must stay.
std::optional<ExportedJob> exported_now(const ClusterJob& job) {
  const Item<ExportedJob> exported = job.cluster->service().export_job(job.id);
  if (exported) return *exported;
  const Activity now = summary_of(job);
  if (now.state != State::pending || now.held || now.cancel_requested) return std::nullopt;
  const std::string& why = exported.error();
  if (contains(why, "not waiting in the queue")) return std::nullopt;
  fail("{}", trim(split(why, "stays where it is:").back()));
}

}  // namespace

bool Mover::may_move(const ClusterJob& job, const Activity& activity) const {
  const bool is_alone = std::ranges::count(candidates_, job.cluster) == std::ssize(candidates_);
  const bool waits = activity.state == State::pending && !activity.held && !activity.unconfirmed &&
                     !activity.cancel_requested;
  return !is_alone && activity.id > 0 && waits && !staying_.contains(job.name());
}

void Mover::say_once(const std::string& message) {
  if (said_.insert(message).second) say(message);
}

void Mover::rest(const Cluster& cluster) {
  if (cluster.is_slow) silent_until_[&cluster] = steady_now() + slow_cluster_rests_for;
}

std::string Mover::jsdl_at(const ExportedJob& exported, const ClientSettings& site) const {
  if (placer_ != nullptr) return placer_->jsdl_for(site);
  SiteNames names = site_names_in(site);
  for (const auto& [field, member] : site_name_fields) {
    if (contains(exported.own_names, field)) (names.*member).clear();
  }
  return with_changes(exported.jsdl, make_job(with_site_names({}, names)));
}

// Those that answer, and where the job's key is unused or belongs to a move that was cut short.
ClusterList Mover::open_clusters(const ClusterJob& job, const ExportedJob& exported) {
  ClusterList open = candidates_;
  std::erase_if(open, [&](const Cluster* other) {
    return other == job.cluster || refused_.contains({job.name(), other}) ||
           steady_now() < silent_until_[other];
  });
  const std::vector<Copy> copies = find_copies(open, exported.key, while_following);
  for (const Cluster* asked : open) rest(*asked);
  std::erase_if(open, [](const Cluster* other) { return !other->problem.empty(); });
  for (const Copy& copy : copies) {
    if (copy.awaits_confirmation() && copy.activity.moved_from.starts_with(job.id + "@")) {
      copies_[job.name()][copy.job.cluster] = copy.job.id;
    } else {
      std::erase(open, copy.job.cluster);
    }
  }
  return open;
}

// Null if the job fits at none of them now.
Cluster* Mover::choose(const ClusterJob& job, const ExportedJob& exported, const ClusterList& clusters,
                       bool asks_scheduler) {
  const Enquiry enquiry{.jsdl_for = [&](const ClientSettings& site) { return jsdl_at(exported, site); },
                        .key = exported.key,
                        .asks_scheduler = asks_scheduler,
                        .needs_besd = "no job can move there"};
  for (const Offer& offer : collect_offers(clusters, enquiry, while_following)) {
    if (offer.fits_now() && has_all_data(offer, exported)) return offer.cluster;
    rest(*offer.cluster);
    const std::string why = offer.fits_now() ? "it lacks its data" : offer.refusal;
    if (why.empty() || !offer.cluster->problem.empty()) continue;
    say_once(fmt::format("{} does not move to {}: {}", job.name(), offer.cluster->name(), why));
    if (asks_scheduler && !offer.refusal.empty()) refused_.emplace(job.name(), offer.cluster);
  }
  return nullptr;
}

// The copy has all of its inputs. Nothing if no cluster takes it.
std::optional<ClusterJob> Mover::make_copy(const ClusterJob& job, const ExportedJob& exported,
                                           const ClusterList& clusters) {
  // The job must not lose its place in the queue for a cluster whose scheduler would refuse it.
  Cluster* target = choose(job, exported, clusters, /*asks_scheduler=*/false);
  if (target == nullptr || choose(job, exported, {target}, /*asks_scheduler=*/true) == nullptr)
    return std::nullopt;
  const FetchedInputs fetched(job.cluster->service(), job.id, exported.has_standard_input);
  if (placer_ != nullptr && !placer_->inputs().has_same_contents_as(fetched.inputs()))
    fail("its inputs there are not as they were sent");
  const std::string jsdl = jsdl_at(exported, target->settings());
  const std::string caller = placer_ != nullptr ? caller_for(jsdl, /*may_run_here=*/false) : "";
  const OutgoingJob outgoing{jsdl + caller, {exported.key, exported.input_digest}, job.name()};
  try {
    // The room may have been taken meanwhile.
    ChoiceLock lock;
    lock.take();
    if (choose(job, exported, {target}, /*asks_scheduler=*/false) == nullptr) return std::nullopt;
    const Submitted submitted = submit_copy(*target, outgoing, fetched.inputs());
    lock.release();
    ClusterJob copy{target, submitted.id};
    if (!summary_of(copy).moved_from.starts_with(job.id + "@")) fail("it has had a job with the same key");
    copies_[job.name()][target] = copy.id;
    upload_to_copy(*target, outgoing, submitted, fetched.inputs());
    return copy;
  } catch (const Unreachable& error) {
    say_once(fmt::format("{} cannot move to {} just now: {}", job.name(), target->name(), error.what()));
  } catch (const std::runtime_error& error) {
    say(fmt::format("{} does not move to {}: {}", job.name(), target->name(), error.what()));
    refused_.emplace(job.name(), target);
  }
  return std::nullopt;
}

std::optional<Copy> Mover::move_if_sooner(const ClusterJob& job, const ExportedJob& exported) {
  const std::optional<ClusterJob> copy = make_copy(job, exported, open_clusters(job, exported));
  if (!copy) return std::nullopt;
  const auto since = job.cluster->service().export_job(job.id);
  if (since && since->jsdl != exported.jsdl) {
    refused_.emplace(job.name(), copy->cluster);
    return std::nullopt;
  }
  const Item<Copy> successor = withdraw_for(job, *copy, deadline_);
  if (!successor) return std::nullopt;
  copies_[job.name()].erase(copy->cluster);
  discard_copies_of(job);
  say(fmt::format("moved {} to {}, where it fits now", job.name(), copy->name()));
  return *successor;
}

std::optional<Copy> Mover::try_to_move(const ClusterJob& job) {
  try {
    std::optional<ExportedJob> exported = exported_now(job);
    if (!exported) return std::nullopt;
    if (exported->takes_variables && placer_ == nullptr)
      fail("it takes variables from the shell that submitted it");
    if (exported->was_updated && placer_ != nullptr)
      fail("it has been changed since its submit; bes wait --move {} moves it as it is now", job.name());
    // Any command that moves this job must come to the same key.
    if (exported->key.empty())
      exported->key = sha256_hex(job.cluster->settings().base_url() + " " + job.id + exported->jsdl);
    return move_if_sooner(job, *exported);
  } catch (const Unreachable& error) {
    say_once(fmt::format("{} cannot move just now: {}", job.name(), error.what()));
  } catch (const OutOfTime&) {
    return std::nullopt;
  } catch (const std::runtime_error& error) {
    say(fmt::format("{} cannot move: {}", job.name(), error.what()));
    staying_.insert(job.name());
  }
  return std::nullopt;
}

void Mover::discard_copies_of(const ClusterJob& job) {
  const auto copies = copies_.extract(job.name());
  if (!copies) return;
  for (const auto& [cluster, id] : copies.mapped()) discard_copy({cluster, id});
}

}  // namespace besd
