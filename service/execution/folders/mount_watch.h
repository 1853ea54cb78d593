// Notices that a folder's file system has stopped answering, as NFS does while its server is away. A call on
// such a folder never returns, so each folder is asked by a thread that nobody waits for.
#pragma once

#include <map>
#include <memory>

#include "common/log.h"
#include "common/threads.h"
#include "service/model/activity/activity.h"

namespace besd {

// A folder hangs once it has left a question unanswered for this long.
constexpr Duration folder_hangs_after = 5s;

// Where this machine has a file server's folders mounted.
Strings network_mounts();
// Asks all the folders at once, and gives those that have not answered in time. An error is an answer.
Strings folders_that_hang(const Strings& folders, Duration patience);

// Any thread may call the methods, and none waits for more than a moment.
class MountWatch {
 public:
  explicit MountWatch(std::string jobs_folder);

  // A waiting job's reason, if its folder or its working directory hangs, and otherwise empty. From the first
  // question about a working directory, its mount is watched for a while.
  std::string obstacle_for(const Job& job);
  static bool is_obstacle(std::string_view reason);
  // Whether each watched folder answers.
  std::map<std::string, bool> answers() const;

 private:
  class Probe;
  struct Watched {
    std::shared_ptr<Probe> probe;
    SteadyTime needed_until;
  };

  bool holds_up_jobs(const std::string& folder);
  void review();

  const std::string jobs_folder_;
  ProblemLog problems_;

  mutable std::mutex mutex_;  // Guards the next two members.
  Strings mounts_;
  std::map<std::string, Watched> watched_;

  Ticker ticker_;
};

}  // namespace besd
