// These functions signal and measure this process's descendants. The process must be a subreaper, so that
// even the processes that detach stay descendants.
#pragma once

#include <vector>

#include <sys/types.h>

#include "dynattrs/model/node.h"

namespace besd {

// Set in each local job's environment, to find the job's processes if the shepherd is killed.
constexpr const char* job_folder_variable = "BES_JOB_FOLDER";

void signal_descendants(int signal);
// Pages that processes share are counted once, but only if the plain sum is above `precise_above`.
Count memory_of_descendants(Count precise_above);

}  // namespace besd
