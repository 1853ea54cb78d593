#pragma once

#include "service/model/activity/caller.h"
#include "service/model/activity/job_spec.h"

namespace besd {

using ActivityId = std::int64_t;

// The numbers of State and Phase are stored.
enum class State { pending, running, finished, failed, cancelled };
template <>
inline constexpr auto names_of<State> =
    std::to_array<std::string_view>({"Pending", "Running", "Finished", "Failed", "Cancelled"});

// Finer than State: who has the activity now.
enum class Phase { awaiting_files, staging_in, queued, executing, staging_out, ended };

// Which phases an activity has besides the end, as bits.
enum Step : unsigned { awaits_files = 1, stages_in = 2, executes = 4, stages_out = 8 };

// Stable codes for why an activity waits or failed.
namespace reason {
constexpr const char* exit_code = "exit-code";
constexpr const char* signal = "signal";
constexpr const char* time_limit = "time-limit";
constexpr const char* out_of_memory = "out-of-memory";
constexpr const char* node_failure = "node-failure";
constexpr const char* staging = "staging";
constexpr const char* start_failed = "start-failed";
constexpr const char* lost = "lost";
constexpr const char* waiting = "waiting";
}  // namespace reason

struct Reason {
  std::string code;  // Empty if there is none.
  std::string text;
  bool operator==(const Reason&) const = default;
};

struct Usage {
  std::optional<std::int64_t> processors;
  std::optional<Time> wall_time;
  std::optional<Time> user_time;
  std::optional<Time> system_time;
  std::optional<std::int64_t> peak_memory_bytes;
  bool operator==(const Usage&) const = default;
};

struct Activity {
  ActivityId id = 0;
  std::int64_t change = 0;  // Rises, across all activities, whenever one changes.
  Owner owner;
  std::string account;
  std::string name;
  std::string project;  // The first, if it has several.
  unsigned steps = executes;
  Time submitted = 0;

  State state = State::pending;
  Phase phase = Phase::queued;
  bool cancel_requested = false;
  std::optional<Time> started;
  std::optional<Time> ended;
  std::optional<int> exit_code;
  Reason reason;
  std::string nodes;  // A hostlist.
  std::string local_id;
  std::string scheduler_key;  // Tells the scheduler's job apart from a later one with the same id.
  Usage usage;

  bool operator==(const Activity&) const = default;
  bool has_ended() const { return state >= State::finished; }
  // "Staging-In", "Executing", "Staging-Out" or nothing.
  std::optional<std::string> sub_state() const;
};

// An activity with what is needed to run it.
struct Job {
  Activity activity;
  std::string token;  // Unguessable. Empty for a job submitted straight to the scheduler.
  std::string jobs_folder;
  JobSpec spec;

  bool ours() const { return !token.empty(); }
  std::string folder() const { return jobs_folder + "/" + std::to_string(activity.id) + "-" + token; }
};

}  // namespace besd
