// A job in JSON. Its fields are the options of "bes submit", and one table gives their reading and their
// place in the OpenAPI document.
#pragma once

#include "common/json.h"
#include "service/formats/jsdl/job_options.h"

namespace besd {

struct JobRequest {
  JobOptions options;  // With `jsdl`, or in a rerun, they are changes.
  std::string jsdl;
  std::string script_name;
  Strings script_arguments;
  std::optional<std::string> standard_input;  // Its contents.
  Strings files;                              // These two are awaited.
  Strings archives;
  std::string input_digest;
  bool only_failed = false;
};

constexpr Count least_memory_as_number = 1 << 20;

enum class JobPurpose { submit, rerun };

// Throws a Refusal that names the field.
JobRequest read_job_request(const Json& object, JobPurpose purpose);
Json job_request_schema(JobPurpose purpose);
// The field that a JSDL element was written for, or else the element's own name.
std::string field_behind(const std::string& element);
// job_as_fields.cpp. The fields that ask for this job, as far as there are any for what it says.
Json job_request_json(const JobSpec& spec);

}  // namespace besd
