// What a batch script, and sbatch's options, make of a job.
//
// A script's directives count least. Options that come beside the script override the directives, and the
// job's own elements, such as its name or its memory, override both.
#pragma once

#include <functional>

#include "service/model/activity/findings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

// Which of sbatch's options a site lets jobs use, by their long names.
struct OptionRules {
  std::optional<Strings> allowed;  // Absent for all. Options that have job elements need no mention.
  Strings refused;
};

// Reads the directives. What the service carries out itself, such as an array or an output file, goes into
// the job. The rest is left in scheduler_options.
void settle_options(JobSpec& spec, const OptionRules& rules, Findings& findings);

// For a back end that has no sbatch, and for saying what was requested: the options that ask for resources
// become the job's needs, and only the others are left.
JobSpec with_resource_options_applied(JobSpec spec);

// Spells an output file's name. `literal` gets plain text, and `field` each letter that follows a per cent
// sign, with the width that a number is to be padded to. `field` gives nothing for a letter that it does not
// know.
std::string expand_file_pattern(std::string_view pattern,
                                const std::function<std::string(std::string_view)>& literal,
                                const std::function<std::optional<std::string>(char, int)>& field);

// The fields that are the same on every back end, for a job that is no element.
std::optional<std::string> fixed_file_field(char letter, int width, const std::string& account,
                                            const std::string& name);

// Whether the scheduler is to signal the job's script ahead of the job's end.
bool asks_for_signals(const JobSpec& spec);

// Goes before a command, and runs the command as the account's login shell would.
Strings login_command();

}  // namespace besd
