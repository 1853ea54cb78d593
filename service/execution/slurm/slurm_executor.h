// Runs jobs through Slurm. One thread both submits and polls, so the two never race.
//
// Exactly once: a job is submitted held, with its token; its Slurm id is committed; only then is
// it released. After any unclear outcome, a poll looks for the token before anything is submitted.
#pragma once

#include <atomic>
#include <limits>

#include "common/log.h"
#include "service/execution/mailbox.h"
#include "service/execution/slurm/cluster.h"
#include "service/execution/slurm/slurm_commands.h"

namespace besd {

enum class ProjectUse { none, account, wckey };
template <>
inline constexpr auto names_of<ProjectUse> = std::to_array<std::string_view>({"none", "account", "wckey"});

struct SlurmSettings {
  double poll_seconds = 5;
  Path programs;
  Path slurm_conf;
  ProjectUse project = ProjectUse::none;
  Policy policy = Policy::scheduler;
  double steer_seconds = 10;
  std::string search_path;
  Path privacy_file;  // Remembers PrivateData, for a start while Slurm is down.
};

class SlurmExecutor : public WithMailbox<Backend> {
 public:
  SlurmExecutor(SlurmSettings settings, NodeCache& nodes, const RunnerClient& runner);

  void admit(const JobSpec& spec) const override;
  void begin(EventSink& events) override;
  std::string manager_uri() const override { return "urn:besd:manager:slurm"; }
  Requirements with_defaults(Requirements needs) const override;
  std::optional<SchedulerContact> contact() const override;
  bool keeps_jobs_private() const override;

 private:
  struct Tracked {
    std::shared_ptr<const Job> job;
    std::string slurm_id;  // Empty until Slurm has the job.
    Time handed_in = 0;    // When sbatch took it; 0 if that was before this start.
    Time alive_at = 0;     // The last moment at which it cannot yet have ended unseen.
    bool needs_release = false;
    bool release_settled = false;
    bool cancel_sent = false;
    bool ended = false;
    std::string last_told;  // What was last reported, to report only changes.
  };
  using ByAccount = std::map<std::string, std::vector<Tracked*>>;
  using Sightings = std::map<ActivityId, const SlurmJob*>;

  void work() override;
  std::chrono::milliseconds interval() const override { return std::chrono::milliseconds(100); }
  void take_new_orders();
  void end(Tracked& tracked, Event event);
  void set_contact(bool reachable);
  // Runs `act` for each account's jobs, so that one account's failure costs the others nothing.
  void for_each_account(const char* doing, const ByAccount& jobs,
                        const std::function<void(const std::string&, const std::vector<Tracked*>&)>& act);

  // slurm_submitting.cpp
  void submit_some();
  void submit_for(const std::string& account, const std::vector<Tracked*>& jobs);
  void release_held();
  void send_cancels();

  // slurm_polling.cpp
  void poll();
  void read_config();
  std::vector<SlurmJob> list_jobs(std::set<std::string>& unseen_accounts);
  Sightings match(const std::vector<SlurmJob>& rows, std::vector<const SlurmJob*>& strangers);
  // True if they have become tracked activities.
  bool discover(const std::vector<const SlurmJob*>& strangers);
  void publish_nodes(std::vector<SlurmNode> nodes, const Sightings& seen);
  void settle_all(const std::string& account, const std::vector<Tracked*>& jobs, const Sightings& seen);
  void follow(Tracked& tracked, const SlurmJob& row);
  void settle(Tracked& tracked, const SlurmJob* row, const BatchNotes& notes);

  const SlurmSettings settings_;
  SlurmCommands slurm_;
  Cluster cluster_;
  std::map<ActivityId, Tracked> tracked_;
  std::set<ActivityId> to_submit_;
  std::set<ActivityId> to_cancel_;
  std::set<std::string> known_keys_;  // Rows that the engine has heard of and that Slurm still lists.
  bool must_poll_first_ = true;
  bool releases_due_ = false;
  Time next_poll_ = 0;
  Time last_poll_ = std::numeric_limits<Time>::max();  // When the last good poll began.
  Time hurry_until_ = 0;                               // Someone is waiting for a cancel to take effect.
  Time config_read_at_ = 0;
  AccountPauses pauses_;
  ProblemLog problems_;

  mutable std::mutex shared_mutex_;
  std::condition_variable first_poll_;
  bool has_tried_ = false;
  SchedulerContact contact_;
  std::optional<SlurmConfig> config_;
  std::atomic<bool> private_jobs_;
};

}  // namespace besd
