// The script that a scheduler runs for a job, and the notes that it leaves behind. Compute nodes need only a
// POSIX shell, coreutils and util-linux.
//
// The script claims the job's folder with mkdir before anything else, so the job runs at most once, however
// often it is submitted. Only the copy that claimed may come back after a requeue, and only if the job may
// run again. The script notes its start in claim/notes.
//
// Then a user's script takes our script's place, and so gets every signal. Only the scheduler learns how that
// ends, and besd adds the result to the notes. For a plain command our script stays, and notes the usage and
// the end, and the sizes of the job's outputs in claim/sizes.
#pragma once

#include "service/execution/batch/script_path.h"
#include "service/model/activity/job_folder.h"

namespace besd {

// The names of the variables in which the scheduler tells a script about itself.
struct ScriptVariables {
  std::string_view job_id;
  std::string_view node_list;
  std::string_view restart_count;
  std::string_view node_name;
  std::string_view submit_folder;
  // In one of the scheduler's own arrays, whose elements' ids are "ARRAY_INDEX".
  std::string_view array_id;
  std::string_view array_index;
  // The scheduler sets this one because we ask it to append. Unless we reset it, the job's steps append too.
  std::string_view open_mode;
  // The last two fields are not variables. This prefix starts the name of a step's cgroup, which is inside
  // the job's cgroup.
  std::string_view step_group_prefix;
  // Programs that start steps, whose time the script's shell does not count. The names are separated by
  // spaces.
  std::string_view step_launchers;
};

// What a driver has settled about one submission.
struct ScriptPlan {
  ScriptVariables variables;
  ScriptPath path;
  bool scheduler_opens_streams = false;
  bool appends_to_logs = false;
  bool is_warned_by_signal = false;  // Ahead of the job's end.
  std::string open_mode;             // For the variable of that name. Empty if the job states no mode.
};

// A scheduler cannot spell the names of an element's files if the element has a folder of its own, which is
// made only as it starts, or if the scheduler does not know the element's true index.
bool can_scheduler_open_streams(const Job& job, const Subarray& subarray);
// The job's working directory or, where each element has its own, the array's.
Path starting_folder(const Job& job, const Subarray& subarray);

// If the job may get any kind of node, the script starts the program only on a node of the system and
// architecture that the job needs. For a subarray, the script finds out which element it runs, and makes that
// element's folder.
std::string job_script(const Job& job, const ScriptPlan& plan, const Placement& placement);
constexpr int cannot_claim_status = 213;

// The notes of a folder that the service claims itself, so that the job can never start.
std::string closing_note(const Ending& ending);
// The line for a user's script whose end the scheduler has told.
std::string result_note(const Event& end);

struct ScriptNotes {
  bool has_begun = false;
  std::optional<Time> started_at;  // Absent if the node's clock is far from ours.
  std::string copy_id;             // The scheduler's id for the copy that claimed.
  std::string job_number;          // The same, but for an element the number by which its node knows it.
  bool has_handed_over = false;    // The user's program has taken the script's place.
  bool is_warned_by_signal = false;
  std::optional<Event> result;   // What result_note() kept.
  int restarts = 0;              // The claiming copy's count of restarts when the script last began.
  bool was_stopped = false;      // The scheduler stopped the script.
  std::optional<Event> end;      // Absent if the script did not get that far.
  std::optional<Ending> closed;  // What closing_note kept: a cancel, a failure to start, or else a loss.
};

// The job's user can write the file, so nothing in the notes is trusted to be well formed.
ScriptNotes read_script_notes(std::string_view text, const JobSpec& spec, Time now,
                              const std::string& scheduler);

}  // namespace besd
