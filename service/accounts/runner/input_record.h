// The file "inputs" in a job's folder says what the job was sent with, and how each input looked on arrival.
// So an input that has not changed need not be fetched, and can be given to a job that runs again.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// By the inputs' names.
using Stamps = std::map<std::string, std::string>;

// The stamp of a folder that was itself sent, and not just made to hold a file that was sent.
constexpr const char* whole_folder_stamp = "folder, whole";

// The stamp is the same for a copy that keeps the time.
std::string input_stamp(const Path& file);
// Call before the file gets its place, where another job's file may replace it. Among the user's files, an
// input's stamp is a digest, since the other job's file may have the same size and time. Any other input gets
// an empty stamp.
std::string stamp_as_sent(const JobFolder& folder, const std::string& name, const Path& file);
// Whether the file is unchanged since the stamp was recorded.
bool matches_stamp(const Path& file, const std::string& stamp);
bool is_digest_stamp(const std::string& stamp);

// The job checks these digests as it starts.
void note_input_digests(const JobFolder& folder, const Stamps& stamps);
// Whether the job in `job_folder` has noted the file's digest.
bool is_input_of(const Path& job_folder, const Path& file);
// Call once the inputs are in place. Notes the inputs' digests, and fills in the empty stamps.
void record_inputs(const JobFolder& folder, const Stamps& stamps);
// An element's inputs are its array's.
Stamps recorded_inputs(const JobFolder& folder);

}  // namespace besd
