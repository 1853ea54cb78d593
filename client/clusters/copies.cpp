#include "client/clusters/copies.h"

#include <thread>

#include "client/interrupt.h"
#include "client/last_words.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

// A service that does not answer is left after this long, since other clusters can take the job.
constexpr Duration copy_awaited_for = 15s;
constexpr int tries_for_a_copy = 3;

std::vector<Activity> with_key_at(RemoteService& service, const std::string& key) {
  try {
    return find_page(service, filter_term("submitKey", key), 1).activities;
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    if (service.is_besd()) throw;
    return {};
  }
}

void stop_limiting(RemoteService* service) { service->set_while_waiting({}); }

// For calls that are safe to give up.
template <class Call>
auto within(Duration longest, RemoteService& service, const Call& call) {
  service.set_while_waiting([longest, deadline = steady_now() + longest] {
    if (steady_now() > deadline) throw Unreachable("no answer within " + human_duration(longest));
  });
  const Handle<RemoteService, stop_limiting> limited(&service);
  return call();
}

}  // namespace

std::vector<Copy> find_copies(const ClusterList& clusters, const std::string& key, Round::Patience patience) {
  const auto question_for = [&](const Cluster& /*cluster*/) {
    return [key](RemoteService& service) { return with_key_at(service, key); };
  };
  const auto answers = ask_each<std::vector<Activity>>(clusters, question_for, patience);
  std::vector<Copy> copies;
  for (size_t i = 0; i < clusters.size(); ++i) {
    for (const Activity& found : answers[i].value_or(std::vector<Activity>())) {
      // Two profiles may name one service.
      const auto is_same = [&](const Copy& known) {
        const bool is_same_service =
            known.job.cluster->settings().base_url() == clusters[i]->settings().base_url();
        return found.copy_id.empty() ? is_same_service && known.activity.id == found.id
                                     : known.activity.copy_id == found.copy_id;
      };
      if (std::ranges::none_of(copies, is_same))
        copies.push_back({{clusters[i], std::to_string(found.id)}, found});
    }
  }
  std::ranges::sort(copies, {}, [](const Copy& copy) {
    return std::tuple(copy.activity.submitted, copy.activity.copy_id);
  });
  return copies;
}

Submitted submit_copy(Cluster& cluster, const OutgoingJob& job, const Inputs& inputs) {
  Awaited awaited = inputs.awaited();
  awaited.confirmation = job.moved_from;
  RemoteService& service = cluster.service();
  return within(copy_awaited_for, service, [&] {
    for (int tries = 1;; ++tries) {
      try {
        return service.submit(job.jsdl, job.key, awaited);
      } catch (const Unreachable&) {
        if (tries == tries_for_a_copy) throw;
        std::this_thread::sleep_for(300ms);
      }
    }
  });
}

void upload_to_copy(Cluster& cluster, const OutgoingJob& job, const Submitted& copy, const Inputs& inputs) {
  try {
    inputs.upload(cluster.service(), copy);
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error&) {
    const bool has_all = submit_copy(cluster, job, inputs).awaited_files.empty() &&
                         !summary_of({&cluster, copy.id}).has_ended();
    if (!has_all) throw;
  }
}

Activity summary_of(const ClusterJob& job) {
  RemoteService& service = job.cluster->service();
  const Item<Activity> summary =
      within(copy_awaited_for, service, [&] { return with_summaries(service, {job.id}).at(0); });
  if (!summary) fail("{}: {}", job.cluster->name(), summary.error());
  return *summary;
}

void discard_copy(const ClusterJob& copy) {
  try {
    RemoteService& service = copy.cluster->service();
    within(copy_awaited_for, service,
           [&] { return service.withdraw({copy.id}, {.only_if_unconfirmed = true}); });
  } catch (const std::runtime_error&) {
    return;
  }
}

bool confirm_copy(const ClusterJob& copy) {
  bool is_confirmed = false;
  with_retries([&] { is_confirmed = copy.cluster->service().confirm({copy.id}).at(0).has_value(); });
  return is_confirmed;
}

Item<Copy> withdraw_for(const ClusterJob& from, const ClusterJob& copy, SteadyTime deadline) {
  const Activity made = summary_of(copy);
  if (made.unconfirmed && made.has_ended()) return tl::unexpected(copy.name() + " has been cancelled");
  set_last_words(fmt::format(
      "{0} was on its way to {1}, and runs at one of them at most; bes wait --move {0} completes that",
      from.name(), copy.name()));
  RemoteService& service = from.cluster->service();
  Item<Withdrawal> first;
  with_retries([&] {
    if (steady_now() > deadline) throw OutOfTime();
    first = within(copy_awaited_for, service,
                   [&] { return service.withdraw({from.id}, {copy.name(), made.copy_id}).at(0); });
  });
  if (first && first->successor == made.copy_id) return Copy{copy, made};
  discard_copy(copy);
  clear_last_words();
  return tl::unexpected(first ? "another command has withdrawn " + from.name() : first.error());
}

void hand_over(const ClusterJob& from, const ClusterJob& copy) {
  if (const Item<Copy> moved = withdraw_for(from, copy); !moved) fail("{}", moved.error());
  const bool is_confirmed = confirm_copy(copy);
  clear_last_words();
  if (!is_confirmed)
    fail("{} ended before it could take over from {}; the job has not run, so submit it again", copy.name(),
         from.name());
}

}  // namespace besd
