// What is handed to sbatch, and what the script leaves behind. Compute nodes need only a POSIX
// shell, coreutils and util-linux.
#pragma once

#include "service/model/activity/lifecycle.h"
#include "service/model/placement/fit.h"

namespace besd {

// The script claims the job's folder with mkdir before anything else, so however often it is
// submitted, the job runs at most once. It notes its start and end in claim/notes.
std::string batch_script(const Job& job);
constexpr int cannot_claim_status = 213;

struct Steering {
  Shape shape;
  std::vector<Resource> resources;  // With the models as Slurm spells them.
  Strings features;                 // Traits that Slurm itself knows.
  Strings excluded;                 // Nodes that fail a requirement which Slurm cannot check.
  std::string node;                 // Chosen by our policy, if any.
};

// project_option is "account", "wckey" or empty. The job is submitted held.
Strings sbatch_options(const Job& job, const Steering& steering, std::string_view project_option);

// The end that the notes record. Nothing if the script did not get that far.
std::optional<Event> read_script_notes(std::string_view notes, const JobSpec& spec);

}  // namespace besd
