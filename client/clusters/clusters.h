// The services that the user's profiles name, and asking them all at once.
#pragma once

#include <deque>
#include <thread>

#include "client/remote_service.h"

namespace besd {

// The exit code of an answer that lacks some cluster's part.
constexpr int partial_answer = 3;

// Whether --profile or $BES_PROFILE is "all" or a list.
bool asks_several(const GlobalOptions& global);
// The profiles that a job may go to. A single one counts only if --profile names it, and not as a default.
Strings candidate_profiles(const GlobalOptions& global);

class Cluster {
 public:
  Cluster(const GlobalOptions& global, std::string name);

  const std::string& name() const { return name_; }
  bool has_settings() const { return settings_.has_value(); }
  // Both throw if the profile cannot be used.
  const ClientSettings& settings() const;
  RemoteService& service();

  // Why the last question got no answer. Empty if it got one.
  std::string problem;
  bool is_unreachable = false;
  bool is_slow = false;

 private:
  friend class Round;

  std::string name_;
  Item<ClientSettings> settings_;
  std::shared_ptr<RemoteService> service_;  // Null while a question has it, and after one was given up.
};

using ClusterList = std::vector<Cluster*>;

// Makes each cluster as it is first named.
class Clusters {
 public:
  explicit Clusters(GlobalOptions global);

  bool has(const std::string& name) const { return contains(names_, name); }
  // Throws if there is no such profile.
  Cluster& named(const std::string& name);
  ClusterList named(const Strings& names);

 private:
  GlobalOptions global_;
  Strings names_;
  std::deque<Cluster> made_;
};

// One question to several clusters, each on a thread of its own. A slow cluster is given up a few seconds
// after the others have answered. Its thread then lives on, so a question must own all that it uses.
class Round {
 public:
  struct Patience {
    Duration for_first_answer = 30s;
    Duration for_long_poll{};  // No cluster counts as slow before this has passed.
  };

  Round();
  ~Round();
  Round(const Round&) = delete;

  void start(Cluster& cluster, std::function<void(RemoteService&)> question);
  // Sets each cluster's `problem`. Throws Interrupted after Ctrl-C, where the signal is caught.
  void finish(Patience patience);
  // The program must then end without destroying what those threads use.
  static bool has_threads_left();

 private:
  struct Shared;
  std::shared_ptr<Shared> shared_;
  std::vector<std::pair<Cluster*, std::shared_ptr<RemoteService>>> asked_;
  std::vector<std::thread> threads_;
};

// For each cluster its answer, or nothing. `question_for` gives a function of the cluster's service.
template <class T, class QuestionFor>
std::vector<std::optional<T>> ask_each(const ClusterList& clusters, const QuestionFor& question_for,
                                       Round::Patience patience = {}) {
  Round round;
  std::vector<std::shared_ptr<std::optional<T>>> slots;
  for (Cluster* cluster : clusters) {
    const auto slot = slots.emplace_back(std::make_shared<std::optional<T>>());
    round.start(*cluster, [slot, question = question_for(*cluster)](RemoteService& service) {
      *slot = question(service);
    });
  }
  round.finish(patience);
  std::vector<std::optional<T>> answers(clusters.size());
  for (size_t i = 0; i < clusters.size(); ++i) {
    if (clusters[i]->problem.empty()) answers[i] = std::move(*slots[i]);
  }
  return answers;
}

}  // namespace besd
