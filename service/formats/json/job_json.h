// A job in JSON. The job's fields are the options of "bes submit", which job_options() lists, and a few more.
#pragma once

#include "common/json.h"
#include "service/formats/jsdl/caller_element.h"
#include "service/formats/jsdl/job_writing.h"

namespace besd {

struct JobRequest {
  JobOptions options;  // With `jsdl`, or in a rerun, the options are changes.
  std::string jsdl;
  std::string script_name;
  Strings script_arguments;
  std::optional<std::string> standard_input;  // The input's contents.
  Strings files;                              // The job awaits `files`, `archives` and `manifest`.
  Strings archives;
  std::string manifest;
  std::string input_digest;
  std::optional<CallerFacts> caller;
  bool only_failed = false;
  bool awaits_confirmation = false;
  std::string moved_from;
  Strings contents;
  bool asks_scheduler = false;
};

constexpr Count least_memory_as_number = 1 << 20;

enum class JobPurpose { submit, rerun, update, preview };

// Throws a Refusal that names the field.
JobRequest read_job_request(const Json& object, JobPurpose purpose);
Json job_request_schema(JobPurpose purpose);
// The field that a JSDL element was written for, or else the element's own name.
std::string field_behind(const std::string& element);
// job_as_fields.cpp. The fields that ask for this job, as far as fields exist for what the job says.
Json job_request_json(const JobSpec& spec);

}  // namespace besd
