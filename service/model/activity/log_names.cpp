#include "service/model/activity/log_names.h"

#include "service/model/activity/file_pattern.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

// Empty if the pattern gives each job another name.
std::string fixed_name(const std::string& pattern, const Job& job) {
  const bool is_of_array = job.activity.parent || job.activity.is_array();
  bool differs = false;
  bool names_array = false;
  const auto field = [&](char letter, int width) -> std::optional<std::string> {
    if (letter == 'A' && is_of_array) {
      names_array = true;
      return array_tag_in(job.tag);
    }
    if (letter == 'a' && is_of_array) return std::string(index_in_log_name);
    if (contains("AjJN", {&letter, 1})) differs = true;
    return fixed_file_field(letter, width, job.activity.account, job.activity.name);
  };
  const auto as_it_is = [](std::string_view text) { return std::string(text); };
  const std::string name = expand_file_pattern(pattern, as_it_is, field);
  const bool names_element = names_array && contains(name, index_in_log_name);
  return differs || names_element ? "" : name;
}

}  // namespace

std::string shared_log_name(const Job& job, LogStream stream) {
  const JobSpec& spec = job.spec;
  if (spec.is_swept) return "";
  const bool is_output = stream == LogStream::output;
  std::string name = is_output ? spec.output : spec.error;
  if (!spec.output_pattern.empty())
    name = fixed_name(is_output ? spec.output_pattern : spec.error_pattern, job);
  if (name.empty()) return "";
  const Path file = (Path(spec.working_directory) / name).lexically_normal();
  return file.is_absolute() && file != "/dev/null" ? file : "";
}

bool has_one_log(const Job& job) {
  const auto is_one = [](const std::string& output, const std::string& error) {
    return !output.empty() && (error.empty() || error == output);
  };
  if (!job.ours()) return is_one(job.activity.listed.output, job.activity.listed.error);
  const JobSpec& spec = job.spec;
  return is_one(spec.output_pattern, spec.error_pattern) ||
         (!spec.error.empty() && spec.error == spec.output);
}

Strings shared_log_names(const Job& job) {
  Strings names{shared_log_name(job, LogStream::output), shared_log_name(job, LogStream::error)};
  std::erase(names, "");
  return names;
}

}  // namespace besd
