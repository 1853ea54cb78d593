// The file "inputs" in a job's folder says what the job was sent with, and how each looked when it came. So
// an input that has not changed need not be fetched, and can be given to a job that runs again.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// By the inputs' names.
using Stamps = std::map<std::string, std::string>;

// Of a folder that was itself sent, and did not just come with a file in it.
constexpr const char* whole_folder_stamp = "folder, whole";

// It is the same for a copy that keeps the time.
std::string input_stamp(const Path& file);
// Take it before the file gets its place, where another job's may replace it. Among its user's files, an
// input has a digest for a stamp, since that other file may have the same size and time. For any other it
// gives nothing.
std::string stamp_as_sent(const JobFolder& folder, const std::string& name, const Path& file);
// Whether the file is as it was when the stamp was recorded.
bool matches_stamp(const Path& file, const std::string& stamp);
bool is_digest_stamp(const std::string& stamp);

// The job checks these as it starts.
void note_input_digests(const JobFolder& folder, const Stamps& stamps);
// Whether the job with that folder has noted the file's digest.
bool is_input_of(const Path& job_folder, const Path& file);
// Call once they are in place. It notes their digests, and fills in the empty stamps.
void record_inputs(const JobFolder& folder, const Stamps& stamps);
// An element's inputs are its array's.
Stamps recorded_inputs(const JobFolder& folder);

}  // namespace besd
