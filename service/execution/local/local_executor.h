// Runs jobs on this machine, first come first served, each under a shepherd. The journals are the truth about
// what has run. What is kept here can be rebuilt from the journals.
#pragma once

#include "dynattrs/cache/node_cache.h"
#include "dynattrs/probes/collector.h"
#include "dynattrs/probes/job_probe.h"
#include "service/accounts/runner_client/credential_files.h"
#include "service/accounts/runner_client/journal.h"
#include "service/execution/account_pauses.h"
#include "service/execution/folders/mount_watch.h"
#include "service/execution/local/job_limits.h"
#include "service/execution/mailbox.h"

namespace besd {

struct LocalSettings {
  std::string node_name;
  Path journals;
  Path launcher_socket;
  Path limits_verdict;
  std::string search_path;
  CollectorSettings collector;
  double sample_seconds = 2;
};

class LocalExecutor : public WithMailbox<Backend> {
 public:
  LocalExecutor(LocalSettings settings, NodeCache& nodes, const RunnerClient& runner,
                const CredentialFiles& secrets, MountWatch& mounts);

  void admit(const JobSpec& spec) const override;
  void begin(EventSink& events) override;
  void stop() override;
  void hold(std::shared_ptr<const Job> job) override { post({Order::hold, job->activity.id, job}); }
  std::string name() const override { return "local"; }
  std::shared_ptr<const SiteRules> site_rules() const override;

 private:
  // What a job holds. The grant is noted in the journal, so that a restart knows the grant.
  struct Grant {
    Count processors = 0;
    Count memory_bytes = 0;
    std::vector<Strings> devices;  // Each device is a kind, a model and an id.
  };
  struct Running {
    std::shared_ptr<const Job> job;
    Grant grant;
    bool start_reported = false;
    pid_t shepherd = 0;  // Shepherds of store format 1 do not note their pid.
  };

  struct WaitingArray {
    ActivityId last_element = 0;
    std::optional<Requirements> needs;  // Of each element, once the needs have been read.
  };
  using Jobs = std::map<ActivityId, std::shared_ptr<const Job>>;

  static Grant grant_in(const Json& notes);

  void work() override;
  void measure();
  void list_jobs_to_measure();
  void take_over(const std::shared_ptr<const Job>& job);
  void confirm_hold(const Job& job);
  void add_unstarted(const std::shared_ptr<const Job>& job);
  void follow_running();
  void follow(Running& running);
  std::optional<Event> end_without_result(const Job& job, Event known, bool was_claimed);
  void kill_leftovers(const Job& job);
  void drop(ActivityId id);
  void follow_orphans();
  const Requirements& needs_of(const Job& job);
  Jobs::iterator after_siblings_of(const Job& job);
  void keep_limits();
  bool waits_for_folder(const Job& job);
  void start_waiting();
  void launch(const std::shared_ptr<const Job>& job, const Grant& grant, const Collected& machine);
  Grant grant_for(const Requirements& needs, const Collected& machine) const;
  std::vector<const Grant*> grants() const;
  Allocation allocation(const Inventory& inventory, const Collected& machine) const;
  std::shared_ptr<const Collected> machine() const;
  Inventory shown_inventory(const Collected& collected) const;
  void publish();
  void report(const Job& job, Event event);

  const LocalSettings settings_;
  NodeCache& nodes_;
  const RunnerClient& runner_;
  const CredentialFiles& secrets_;
  MountWatch& mounts_;

  // The thread "sampler" uses these members.
  Collector collector_;
  LocalJobProbe job_probe_;

  mutable std::mutex machine_mutex_;  // Guards the next two members.
  std::shared_ptr<const Collected> machine_;
  std::vector<ShepherdedJob> jobs_to_measure_;

  // The thread "local-jobs" uses these members.
  Jobs waiting_;
  std::map<ActivityId, WaitingArray> waiting_arrays_;  // The arrays that have elements in waiting_.
  Jobs cancelled_;  // Jobs that never started, whose ends are yet to be reported.
  std::set<ActivityId> confirmed_holds_;
  std::map<ActivityId, Running> running_;
  std::map<ActivityId, std::string> ended_;  // Ended jobs' tags, until the ends are on disk.
  // By tag. Jobs that a restored store does not know keep their grants until they end.
  std::map<std::string, Grant> orphans_;
  std::set<std::string> device_variables_;  // Of every device seen so far, dead ones too.
  std::pair<ActivityId, std::string> last_wait_reason_;

  std::map<ActivityId, std::string> folder_obstacles_;  // As last reported, for jobs in waiting_.

  JobLimits limits_;
  AccountPauses pauses_;
  ProblemLog problems_;

  JournalWatch watch_;
  std::optional<Ticker> sampler_;
};

}  // namespace besd
