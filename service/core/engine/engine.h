// Everything that changes an activity. Commit, then act, and acknowledge nothing uncommitted.
#pragma once

#include <tl/expected.hpp>

#include "common/worker_pool.h"
#include "dynattrs/cache/node_cache.h"
#include "service/accounts/runner_client/credential_files.h"
#include "service/core/engine/change_feed.h"
#include "service/core/engine/executor.h"
#include "service/core/engine/settings.h"
#include "service/core/engine/writer.h"
#include "service/model/activity/refusal.h"

namespace besd {

class RunnerClient;

// One item's own answer, in an operation on several.
template <class T>
using Answer = tl::expected<T, Refusal>;

// What the use cases work with. The daemon owns it all.
struct EngineParts {
  const EngineSettings& settings;
  Store& store;
  NodeCache& nodes;
  Backend& backend;
  Executor& stager;
  const RunnerClient& runner;
  const CredentialFiles& credentials;
};

struct Submission {
  JobSpec spec;
  std::string document;
  Credentials credentials;
  std::string key;
};

class Engine : public EventSink {
 public:
  // Loads the unfinished activities and does what their phases require.
  explicit Engine(EngineParts parts);
  ~Engine() override;

  ActivityId submit(const Caller& caller, Submission submission);
  // Waits a few seconds for the jobs to go. An answer is the activity as it then is.
  std::vector<Answer<Activity>> terminate(const Caller& caller, const std::vector<ActivityId>& ids);
  void set_accepting(const Caller& caller, bool accepting);
  void note_arrival(const Job& job, const std::string& file);

  void report(ActivityId id, Event event) override;
  void discover(Activity activity, Event event) override;
  bool flush() override;

  const EngineParts& parts() const { return parts_; }
  Writer& writer() { return writer_; }
  ChangeFeed& changes() { return changes_; }

 private:
  void admit(const Caller& caller, Job& job) const;
  void apply_event(Transaction& transaction, Activity activity, const Event& event);
  void follow_up(Transaction& transaction, Job job, std::optional<Phase> left);
  Executor* executor_for(Phase phase) const;
  void hand_over(const std::shared_ptr<const Job>& job) const;
  void clean_up(const std::shared_ptr<const Job>& job, Phase left);

  EngineParts parts_;
  ChangeFeed changes_;
  WorkerPool chores_{1};
  Writer writer_;
};

// Throws a Refusal if there is no such activity.
Activity find_activity(const StoreReader& store, ActivityId id);

template <class Work>
auto answer_of(Work work) -> Answer<decltype(work())> {
  try {
    return work();
  } catch (const Refusal& refusal) {
    return tl::unexpected(refusal);
  }
}

}  // namespace besd
