// The file "inputs" in a job's folder says what the job was sent with, and how each looked when it came. So
// an input that has not changed need not be fetched, and can be given to a job that runs again.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// It is the same for a copy that keeps the time.
std::string input_stamp(const Path& file);
// Whether the file is as it was when the stamp was recorded.
bool matches_stamp(const Path& file, const std::string& stamp);
// Among its user's files, an input has a digest for a stamp: another job's may have the same size and time.
bool is_digest_stamp(const std::string& stamp);
// For the inputs that came from other jobs. Like those that are recorded, they are checked as the job starts.
void note_input_digests(const JobFolder& folder, const Strings& names);
// Call once they are in place.
void record_inputs(const JobFolder& folder, const Strings& names);
// The stamps, by name. An element's inputs are its array's.
std::map<std::string, std::string> recorded_inputs(const JobFolder& folder);

}  // namespace besd
