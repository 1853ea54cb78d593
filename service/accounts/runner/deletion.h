// DeleteOnTermination. A file is deleted only if this job made the file, and never if the file is the only
// copy of an output.
//
// All that is in the job's own folder is the job's. In any other working directory, a file is the job's only
// if the file has a mark. The mark is left just before the job could first create the file, and only if the
// name was free. The batch script leaves the same marks.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// Call just before a transfer or an upload creates the file, or gives the file's name to the draft.
void mark_if_new(const RequestedJob& job, const std::string& file, const Path& draft = {});
// Call before the job's program starts.
void mark_all_new(const RequestedJob& job);

// `unsaved` names the outputs that have not reached all of their targets.
void delete_made_files(const RequestedJob& job, const Strings& unsaved);

}  // namespace besd
