// A job's output and errors. A script may send these streams to a file that is later moved, or that another
// job writes too, and what is found there then must not pass for this job's.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// The request's "stream", positioned where this job's text begins. Nothing if the job has not written to the
// stream, or sends the stream to /dev/null. Throws if the file has changed since the job ended.
Descriptor open_stream(const RequestedJob& job, const Json& request);
// The nearest folder that exists on the way to the request's "stream", open only for fstat.
Descriptor open_folder_of_stream(const RequestedJob& job, const Json& request);
// Whether this machine has yet to see all that the job wrote to the stream.
bool is_stream_late(const RequestedJob& job, const Json& request);
// For a job that has just ended. The batch script of a plain command does the same.
void note_log_heads(const JobFolder& folder);

}  // namespace besd
