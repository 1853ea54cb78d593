// The JSDL that stands for a job's options. Each function throws with the cause.
#pragma once

#include "service/formats/options/job_options.h"
#include "service/model/activity/moves.h"

namespace besd {

// Bytes that XML cannot carry go in base64.
std::string exact_element(const std::string& tag, const std::string& bytes);
std::string make_resources(const JobOptions& options);
// With no command, the JSDL says only what the options do, for with_changes().
std::string make_job(const JobOptions& options);
// The job's JSDL, with whatever `changes` says in place of the job's own values.
std::string with_changes(const std::string& job, const std::string& changes);
// Gives each activity that the options name the id that `own_id` gives for it.
void replace_ids(JobOptions& options, const std::function<std::string(const std::string&)>& own_id);
// The options that can be updated, in both directions.
JobChanges changes_in(const JobOptions& options);
JobOptions options_for(const JobChanges& changes);

// The JSDL that runs an ended activity again, with the same inputs. `jobs` are an array's elements, or else
// the activity itself. Throws a Refusal if there is nothing to run again.
std::string job_again(ActivityId id, const std::string& document, const std::vector<Activity>& jobs,
                      bool only_failed, JobOptions changes);
// Takes any hold out of the JSDL, and each of the names that it sets. Notes which other names it sets.
// Throws a Refusal if the job would not start at once there.
ExportedJob for_another_site(ExportedJob job, const SiteNames& names);
// The job without its besd:Here, so that it starts in a new folder.
std::string in_new_folder(const std::string& job);

}  // namespace besd
