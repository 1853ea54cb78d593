#include "client/clusters/clusters.h"

#include <atomic>
#include <condition_variable>
#include <thread>

#include "client/interrupt.h"
#include "common/failure.h"

namespace besd {

namespace {

// How long the others wait for a slow cluster.
constexpr Duration slowness_borne_for = 3s;

bool has_left_threads = false;

struct GivenUp : std::exception {};

Item<ClientSettings> settings_of(GlobalOptions global, const std::string& profile) {
  global.profile = profile;
  try {
    return find_client_settings(global);
  } catch (const std::runtime_error& error) {
    return tl::unexpected(error.what());
  }
}

[[noreturn]] void refuse_profile(const std::string& name, const Strings& known) {
  fail("there is no profile {}; the settings have: {}", in_quotes(name),
       known.empty() ? "none" : join(known, ", "));
}

}  // namespace

bool asks_several(const GlobalOptions& global) {
  const std::string chosen = chosen_profile(global);
  return (chosen == "all" || contains(chosen, ",")) && !contains(profile_names(global), chosen);
}

Strings candidate_profiles(const GlobalOptions& global) {
  Strings known = profile_names(global);
  if (known.empty()) fail("found no settings, and so no profiles; run bes login HOST for each cluster");
  if (!asks_several(global)) return global.profile.empty() ? known : Strings{global.profile};
  const std::string chosen = chosen_profile(global);
  if (chosen == "all") return known;
  Strings names;
  for (const auto name : words(chosen, ", ")) {
    if (!contains(names, name)) names.emplace_back(name);
  }
  if (names.empty()) refuse_profile(chosen, known);
  return names;
}

Cluster::Cluster(const GlobalOptions& global, std::string name)
    : name_(std::move(name)), settings_(settings_of(global, name_)) {}

const ClientSettings& Cluster::settings() const {
  if (!settings_) fail("{}", settings_.error());
  return *settings_;
}

RemoteService& Cluster::service() {
  if (!service_) service_ = std::make_shared<RemoteService>(settings(), name_);
  return *service_;
}

Clusters::Clusters(GlobalOptions global) : global_(std::move(global)), names_(profile_names(global_)) {
  if (!global_.endpoint.empty())
    fail(
        "--endpoint names one service, so it does not go with several profiles, --anywhere or an id such as "
        "17@north");
  // A mistake in the file is no one cluster's trouble.
  if (!names_.empty()) check_settings_file(global_, names_.front());
}

Cluster& Clusters::named(const std::string& name) {
  if (const auto known = std::ranges::find(made_, name, &Cluster::name); known != made_.end()) return *known;
  if (!has(name) && (name.empty() || name != usual_profile({.config = global_.config})))
    refuse_profile(name, names_);
  return made_.emplace_back(global_, name);
}

ClusterList Clusters::named(const Strings& names) {
  ClusterList list;
  for (const auto& name : names) list.push_back(&named(name));
  return list;
}

struct Round::Shared {
  struct Outcome {
    std::string problem;
    bool is_unreachable = false;
  };

  std::mutex mutex;  // Guards the next two.
  std::map<size_t, Outcome> outcomes;
  std::optional<SteadyTime> last_answer;
  std::condition_variable changed;
  std::atomic<bool> is_given_up = false;
};

Round::Round() : shared_(std::make_shared<Shared>()) {}

Round::~Round() {
  shared_->is_given_up = true;
  for (size_t place = 0; place < threads_.size(); ++place) {
    std::unique_lock lock(shared_->mutex);
    const bool has_ended = shared_->outcomes.contains(place);
    lock.unlock();
    // A thread that waits for a name to be resolved cannot be stopped.
    if (has_ended) {
      threads_[place].join();
    } else {
      threads_[place].detach();
      has_left_threads = true;
    }
  }
}

bool Round::has_threads_left() { return has_left_threads; }

void Round::start(Cluster& cluster, std::function<void(RemoteService&)> question) {
  try {
    cluster.service();
  } catch (const std::runtime_error& error) {
    cluster.problem = error.what();
    return;
  }
  const auto ask = [shared = shared_, service = cluster.service_, place = asked_.size(),
                    question = std::move(question)] {
    Shared::Outcome outcome;
    service->set_while_waiting([&] {
      if (shared->is_given_up) throw GivenUp();
    });
    try {
      question(*service);
    } catch (const std::exception& error) {
      outcome = {error.what(), dynamic_cast<const Unreachable*>(&error) != nullptr};
    }
    service->set_while_waiting({});
    const std::lock_guard lock(shared->mutex);
    if (outcome.problem.empty()) shared->last_answer = steady_now();
    shared->outcomes[place] = std::move(outcome);
    shared->changed.notify_one();
  };
  threads_.emplace_back(ask);
  asked_.emplace_back(&cluster, std::exchange(cluster.service_, nullptr));
}

void Round::finish(Patience patience) {
  const SteadyTime began = steady_now();
  const SteadyTime poll_ends = began + patience.for_long_poll;
  std::unique_lock lock(shared_->mutex);
  while (shared_->outcomes.size() < asked_.size()) {
    const auto& answered = shared_->last_answer;
    const SteadyTime deadline = answered ? std::max(*answered, poll_ends) + slowness_borne_for
                                         : poll_ends + patience.for_first_answer;
    if (steady_now() >= deadline) break;
    throw_if_interrupted();
    shared_->changed.wait_for(lock, 100ms);
  }
  for (size_t place = 0; place < asked_.size(); ++place) {
    auto& [cluster, service] = asked_[place];
    const auto outcome = shared_->outcomes.find(place);
    const bool has_ended = outcome != shared_->outcomes.end();
    cluster->problem =
        has_ended
            ? outcome->second.problem
            : fmt::format("no answer within {}",
                          human_duration(std::chrono::round<std::chrono::seconds>(steady_now() - began)));
    cluster->is_unreachable = !has_ended || outcome->second.is_unreachable;
    cluster->is_slow = !has_ended;
    if (has_ended) cluster->service_ = std::move(service);
  }
}

}  // namespace besd
