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

std::string jsdl_at(const ExportedJob& job, const ClientSettings& site) {
  SiteNames names = site_names_in(site);
  for (const auto& [field, member] : site_name_fields) {
    if (contains(job.own_names, field)) (names.*member).clear();
  }
  return with_changes(job.jsdl, make_job(with_site_names({}, names)));
}

bool has_all_data(const Offer& offer, const ExportedJob& job) {
  return std::ranges::all_of(job.data,
                             [&](const std::string& id) { return contains(offer.preview.stored_data, id); });
}

}  // namespace

bool Mover::may_move(const ClusterJob& job, const Activity& activity) const {
  const bool is_alone = std::ranges::count(candidates_, job.cluster) == std::ssize(candidates_);
  return !is_alone && activity.id > 0 && activity.state == State::pending && !activity.held &&
         !activity.unconfirmed && !staying_.contains(job.name());
}

void Mover::say_once(const std::string& message) {
  if (said_.insert(message).second) say(message);
}

// The copy has all of its inputs. Nothing if the target does not take it.
std::optional<ClusterJob> Mover::make_copy(const ClusterJob& job, const ExportedJob& exported,
                                           Cluster& target) {
  const FetchedInputs fetched(job.cluster->service(), job.id, exported.has_standard_input);
  const std::string jsdl = jsdl_at(exported, target.settings());
  const OutgoingJob outgoing{
      jsdl + caller_for(jsdl, /*may_run_here=*/false), {exported.key, exported.input_digest}, job.name()};
  try {
    const Submitted copy = submit_copy(target, outgoing, fetched.inputs());
    upload_to_copy(target, copy, fetched.inputs());
    // The key may have given a job that is no copy of ours, or one that has been discarded.
    const Activity made = with_summaries(target.service(), {copy.id}).at(0).value_or(Activity());
    if (!made.unconfirmed || made.has_ended() || !made.moved_from.starts_with(job.id + "@"))
      fail("it has had a job with the same key");
    return ClusterJob{&target, copy.id};
  } catch (const Unreachable& error) {
    say_once(fmt::format("{} cannot move to {} just now: {}", job.name(), target.name(), error.what()));
  } catch (const std::runtime_error& error) {
    say(fmt::format("{} does not move to {}: {}", job.name(), target.name(), error.what()));
    refused_.emplace(job.name(), &target);
  }
  return std::nullopt;
}

std::optional<ClusterJob> Mover::move_if_sooner(const ClusterJob& job, const ExportedJob& exported) {
  ClusterList others = candidates_;
  std::erase_if(others, [&](const Cluster* other) {
    return other == job.cluster || refused_.contains({job.name(), other});
  });
  Cluster* target = nullptr;
  for (const Copy& copy : find_copies(others, exported.key, while_following)) {
    // A move that was cut short has its place already. Any other copy has used the key up.
    if (copy.awaits_confirmation() && copy.activity.moved_from.starts_with(job.id + "@"))
      target = copy.job.cluster;
    std::erase(others, copy.job.cluster);
  }
  std::erase_if(others, [](const Cluster* other) { return !other->problem.empty(); });
  const Enquiry enquiry{.jsdl_for = [&](const ClientSettings& site) { return jsdl_at(exported, site); },
                        .needs_besd = "no job can move there"};
  for (const Offer& offer :
       target == nullptr ? collect_offers(others, enquiry, while_following) : std::vector<Offer>()) {
    if (target != nullptr || !offer.fits_now()) break;
    if (has_all_data(offer, exported)) target = offer.cluster;
    if (target == nullptr)
      say_once(
          fmt::format("{} does not move to {}, which lacks its data", job.name(), offer.cluster->name()));
  }
  if (target == nullptr) return std::nullopt;
  const auto copy = make_copy(job, exported, *target);
  if (!copy || !hand_over(job, *copy)) return std::nullopt;
  say(fmt::format("moved {} to {}, where it fits now", job.name(), copy->name()));
  return copy;
}

std::optional<ClusterJob> Mover::try_to_move(const ClusterJob& job) {
  try {
    Item<ExportedJob> exported = job.cluster->service().export_job(job.id);
    if (!exported) {
      // The job may only have changed since we last heard of it.
      const bool may_pass = contains(exported.error(), "not waiting in the queue") ||
                            contains(exported.error(), "is held") || contains(exported.error(), "cancelled");
      if (may_pass) return std::nullopt;
      fail("{}", exported.error());
    }
    if (exported->takes_variables && !is_submitter_)
      fail("it takes variables from the shell that submitted it");
    // Any command that moves this job must come to the same key.
    if (exported->key.empty())
      exported->key = sha256_hex(job.cluster->settings().base_url() + " " + job.id + exported->jsdl);
    return move_if_sooner(job, *exported);
  } catch (const Unreachable& error) {
    say_once(fmt::format("{} cannot move just now: {}", job.name(), error.what()));
  } catch (const std::runtime_error& error) {
    say(fmt::format("{} cannot move: {}", job.name(), error.what()));
    staying_.insert(job.name());
  }
  return std::nullopt;
}

}  // namespace besd
