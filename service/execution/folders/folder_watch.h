// Learns from jobs' folders what no executor will report. A job whose back end the service no longer uses
// still ends, and after a restore, a job that the store shows as waiting may long have run.
#pragma once

#include "common/threads.h"
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/engine/executor.h"
#include "service/execution/batch/dispatcher.h"

namespace besd {

// The end that the folder shows beyond doubt, whichever back end ran the job.
std::optional<Event> noted_end(const FolderReport& folder, const Job& job);

struct WatchedJob {
  std::shared_ptr<const Job> job;
  SteadyTime until;  // The job gets one look in any case.
};

class FolderWatch {
 public:
  FolderWatch(const RunnerClient& runner, EventSink& events, const std::vector<WatchedJob>& jobs);

 private:
  void look_at(const std::string& account, std::vector<WatchedJob>& jobs) const;
  // False if there is no more to learn.
  bool learn(const WatchedJob& watched, const FolderReport& folder) const;

  const RunnerClient& runner_;
  EventSink& events_;
  std::map<std::string, std::vector<WatchedJob>> by_account_;  // Only the watch's thread uses this map.
  Ticker ticker_;
};

}  // namespace besd
