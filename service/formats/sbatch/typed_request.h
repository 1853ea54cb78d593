// Reads a job's sbatch options, once, into the job's own fields. Their words stay with the job for the
// driver.
//
// A script's directives count least. Options that come beside the script override the directives, and the
// job's own elements, such as its name or its memory, override both.
#pragma once

#include "service/formats/sbatch/option_rules.h"
#include "service/formats/sbatch/sbatch_options.h"
#include "service/model/activity/findings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

// Reads the directives, and the options that the job's elements have put in scheduler_options. Gives the
// form in which the job asked for its size.
RequestForm settle_options(JobSpec& spec, const OptionRules& rules, Findings& findings);
// For a question about where a job would fit. Any option that is not about its nodes is unsupported.
void settle_needs(JobSpec& spec, Findings& findings);
// For a job that is settled. Takes out the options that would say otherwise.
void change_request(JobSpec& spec, const JobChanges& changes);
// Notes each change that the site does not allow.
void check_changes(const JobChanges& changes, const OptionRules& rules, Findings& findings);
// Whether the job's own element for the first option leaves no place for the second, as "mem" does for
// "mem-per-cpu".
bool element_overrides(std::string_view own, std::string_view option);

// Any of "hold", "begin" and "dependency", which keep a settled job waiting even where it fits.
Strings what_it_waits_for(const JobSpec& spec);

// request_form.cpp. For a job whose needs are still only those of its own elements.
RequestForm options_for_size(const SbatchOptions& options, const JobSpec& spec);
// For a job whose options have been read into its needs.
void add_counts(RequestForm& form, const SbatchOptions& options, const JobSpec& spec);

// resource_options.cpp
// Makes the options agree with a number of processors in all.
void fit_tasks_to_processors(SbatchOptions& options, const JobSpec& spec, Findings& findings);
// Puts what the options ask of nodes into the job's needs, and gives the options that it could not read.
SbatchOptions read_resource_options(SbatchOptions options, JobSpec& spec, bool has_slurm);

}  // namespace besd
