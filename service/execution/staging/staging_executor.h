// Runs each job's transfers as a task on this machine, as the job's account, a few at a time.
#pragma once

#include "common/log.h"
#include "service/accounts/runner_client/credential_files.h"
#include "service/accounts/runner_client/journal.h"
#include "service/execution/account_pauses.h"
#include "service/execution/mailbox.h"
#include "service/model/activity/staging_rules.h"

namespace besd {

class StagingExecutor : public WithMailbox<Executor> {
 public:
  StagingExecutor(StagingRules rules, size_t most_at_once, Path journals, const RunnerClient& runner,
                  const CredentialFiles& credentials);

  void admit(const JobSpec& spec) const override;

 private:
  struct Task {
    std::shared_ptr<const Job> job;
    bool launched = false;
    bool reported = false;
    int launches = 0;
  };

  // An owner's key, and an account.
  using QueueName = std::pair<std::string, std::string>;

  static QueueName queue_of(const Job& job);

  void work() override;
  void take_over(const std::shared_ptr<const Job>& job);
  void drop(ActivityId id);
  void leave_queue(const Job& job);
  void launch_waiting();
  void follow(ActivityId id);
  // The task's ending, once the task has ended.
  std::optional<Ending> advance(Task& task);
  Journal journal_of(const Job& job) const;

  const StagingRules rules_;
  const size_t most_at_once_;
  const Path journals_;
  const RunnerClient& runner_;
  const CredentialFiles& credentials_;

  // The thread "staging" uses these members.
  std::map<ActivityId, Task> tasks_;
  // A task whose end is yet to be reported is in one of the next two members, so a round need not look at all
  // the waiting tasks.
  std::map<QueueName, std::set<ActivityId>> waiting_;
  std::set<ActivityId> under_way_;
  bool recovered_ = false;
  AccountPauses pauses_;
  ProblemLog problems_;

  JournalWatch watch_;
};

}  // namespace besd
