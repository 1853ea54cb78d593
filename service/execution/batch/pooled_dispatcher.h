// The real Dispatcher: processes and bes-runner, on bounded pools. Every command has a deadline.
#pragma once

#include "common/threads.h"
#include "service/accounts/runner_client/credential_files.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/execution/batch/dispatcher.h"

namespace besd {

// What Dispatcher::run does for an account, on the caller's thread.
Dispatcher::Results run_as_account(const RunnerClient& runner, const std::string& account,
                                   const std::vector<AccountCommand>& commands,
                                   const CredentialFiles* secrets = nullptr);

// Blocks the calling thread. There is one report for each check, whatever goes wrong.
std::vector<FolderReport> inspect_as_account(const RunnerClient& runner, const std::string& account,
                                             const std::vector<FolderCheck>& checks);

class PooledDispatcher : public Dispatcher {
 public:
  // `wake` is called, on a pool's thread, whenever there is something to deliver.
  PooledDispatcher(const RunnerClient& runner, const CredentialFiles& secrets, std::function<void()> wake);

  void run(Purpose purpose, const std::string& account, std::vector<AccountCommand> commands,
           std::function<void(Results)> done) override;
  void inspect(const std::string& account, std::vector<FolderCheck> checks,
               std::function<void(std::vector<FolderReport>)> done) override;
  void watch(const std::string& account, const std::string& folder, Duration longest,
             std::function<void(bool)> done) override;
  bool belongs_to(const ListedJob& job, const std::string& account) const override;

  // Calls back for all that has finished. Only the tracker's thread calls this.
  void deliver();
  // Waits for the work under way, and starts no more.
  void stop();

 private:
  WorkerPool& pool_for(Purpose purpose);
  template <class Result>
  void post(WorkerPool& pool, std::function<Result()> work, std::function<void(Result)> done);

  const RunnerClient& runner_;
  const CredentialFiles& secrets_;
  const std::function<void()> wake_;
  std::stop_source stopping_;

  std::mutex mutex_;  // Guards finished_.
  std::vector<std::function<void()>> finished_;

  // But for lookups, the tracker never has more under way than these pools can run at once.
  WorkerPool polls_{"batch-poll", 3};
  WorkerPool lookups_{"batch-lookup", 16};
  WorkerPool cancels_{"batch-cancel", 16};
  WorkerPool submits_{"batch-submit", 20};
  WorkerPool folders_{"batch-folders", 24};
  WorkerPool watches_{"batch-watch", 32};
};

}  // namespace besd
