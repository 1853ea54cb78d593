// The log files that several jobs can have in common, as after "-o job.out" in a shared working directory.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

enum class LogStream { output, error };

// Stands for an element's index. Two elements share such a file only if their indexes are the same.
constexpr std::string_view index_in_log_name = "\n%a";

// Equal for two jobs of an account that write the stream to the same file. Empty if the file is in the job's
// own folder, or is named after the job or its node.
std::string shared_log_name(const Job& job, LogStream stream);
// For both streams.
Strings shared_log_names(const Job& job);
// Whether the job's errors go to its output, as they do under sbatch without --error.
bool has_one_log(const Job& job);

}  // namespace besd
