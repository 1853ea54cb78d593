// The script that a scheduler runs for a job, and the notes that it leaves behind. Compute nodes need only a
// POSIX shell, coreutils and util-linux.
//
// The script claims the job's folder with mkdir before anything else, so the job runs at most once, however
// often it is submitted. Only if the job asked for requeues may the copy that claimed come back after a
// requeue. The script notes its start, the job's usage and its end in claim/notes, and the sizes of the job's
// outputs in claim/sizes.
#pragma once

#include "service/execution/batch/driver.h"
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
  // Says that we have the scheduler append to the scheduler's messages. The job's steps would take this
  // variable for the job's wish.
  std::string_view open_mode;
  // The last two fields are not variables. This prefix starts the name of a step's cgroup, which is inside
  // the job's cgroup.
  std::string_view step_group_prefix;
  // Programs that start steps, whose time the script's shell does not count. The names are separated by
  // spaces.
  std::string_view step_launchers;
};

// If the job may get any kind of node, the script starts the program only on a node of the system and
// architecture that the job needs. For a subarray, the script finds out which element it runs, and makes that
// element's folder.
std::string job_script(const Job& job, const ScriptVariables& variables, const Placement& placement);
constexpr int cannot_claim_status = 213;

// The notes of a folder that the service claims itself, so that the job can never start.
std::string closing_note(const Ending& ending);

struct ScriptNotes {
  bool has_begun = false;
  std::optional<Time> started_at;  // Absent if the node's clock is far from ours.
  std::string copy_id;             // The scheduler's id for the copy that claimed.
  int restarts = 0;                // The claiming copy's count of restarts when the script last began.
  bool was_stopped = false;        // The scheduler stopped the script.
  std::optional<Event> end;        // Absent if the script did not get that far.
  std::optional<Ending> closed;    // What closing_note kept: a cancel, a failure to start, or else a loss.
};

// The job's user can write the file, so nothing in the notes is trusted to be well formed.
ScriptNotes read_script_notes(std::string_view text, const JobSpec& spec, Time now,
                              const std::string& scheduler);

}  // namespace besd
