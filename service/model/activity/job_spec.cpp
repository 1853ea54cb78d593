#include "service/model/activity/job_spec.h"

#include <algorithm>
#include <filesystem>

#include "common/json.h"

namespace besd {

BESD_JSON_MEMBERS(Range, intervals)
BESD_JSON_MEMBERS(Transfer, file, source, target, creation, delete_at_end)
BESD_JSON_MEMBERS(Credential, user, password)
BESD_JSON_MEMBERS(CallerProcess, umask, limits, folder_inode, folder_entry)
BESD_JSON_MEMBERS(Dependency, after, must_finish)
BESD_JSON_MEMBERS(Handover, from, pattern, folder, working_directory, is_of_array, finished_elements,
                  rerun_folders)
BESD_JSON_MEMBERS(DataLink, name, id, path)
// A job cannot ask for a device's memory, and adding that member would change every job's digest.
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE_WITH_DEFAULT(Resource, kind, model, count)
BESD_JSON_MEMBERS(Requirements, processors, processors_per_node, nodes, processors_per_task, memory_per_node,
                  memory, virtual_memory_per_node, virtual_memory, processor_hz, network_bits_per_second,
                  exclusive, hosts, os, os_version, architecture, partition, traits, resources)
BESD_JSON_MEMBERS(JobSpec, name, projects, notes, application, application_version, executable, arguments,
                  environment, working_directory, input, output, error, user_name, group_name,
                  parallel_variation, parallel_processes, parallel_launcher, wall_seconds, limits, needs,
                  transfers, awaited_files, requeue, awaited_archives, script, script_name, login,
                  scheduler_options, output_pattern, error_pattern, appends_output, array, most_at_once,
                  is_swept, dependencies, handovers, starts_held, input_pattern, submit_directory,
                  script_path, caller, has_caller_variables, caller_variables, options_are_typed,
                  quality_of_service, clusters, scheduler_dependencies, waits_for_namesakes,
                  scheduler_may_requeue, notifies, awaited_manifest, owed_inputs, data, owner_folder, table,
                  longest_row, mends, retries)

namespace {

// Keeps the store small, and a job's digest the same when a later version adds a field.
void drop_defaults(Json& object, const Json& defaults) {
  for (const auto& [key, value] : defaults.items()) {
    if (object[key] == value) object.erase(key);
  }
}

}  // namespace

bool Range::accepts(double value) const {
  return std::ranges::any_of(
      intervals, [&](const auto& bounds) { return bounds.first <= value && value <= bounds.second; });
}

Strings Requirements::partitions() const {
  const auto names = words(partition, ", ");
  return {names.begin(), names.end()};
}

JobSpec JobSpec::shared_outline() const {
  return {.wall_seconds = wall_seconds,
          .requeue = requeue,
          .needs = {.partition = needs.partition},
          .has_caller_variables = has_caller_variables,
          .quality_of_service = quality_of_service,
          .waits_for_namesakes = waits_for_namesakes,
          .scheduler_may_requeue = scheduler_may_requeue,
          .most_at_once = most_at_once,
          .is_swept = is_swept,
          .longest_row = longest_row};
}

JobSpec JobSpec::outline() const {
  JobSpec kept = shared_outline();
  kept.needs = needs;
  Strings().swap(kept.needs.hosts);
  if (!projects.empty()) kept.projects = {projects.front()};
  return kept;
}

void JobSpec::change(const JobChanges& changes) {
  if (changes.name) name = *changes.name;
  if (changes.partition) needs.partition = *changes.partition;
  if (changes.wall_seconds) wall_seconds = changes.wall_seconds;
  if (!changes.memory_per_node) return;
  needs.memory_per_node = changes.memory_per_node;
  needs.memory.reset();
}

void JobSpec::sort_awaited_files() {
  for (Strings* names : {&awaited_files, &awaited_archives}) {
    std::ranges::sort(*names);
    names->erase(std::ranges::unique(*names).begin(), names->end());
  }
}

bool JobSpec::runs(std::string_view file) const {
  return std::filesystem::path(executable).lexically_normal() ==
         std::filesystem::path(file).lexically_normal();
}

std::string encode(const JobSpec& spec) {
  static const Json defaults = JobSpec{};
  Json object = spec;
  drop_defaults(object["needs"], defaults["needs"]);
  for (Json& handover : object["handovers"])
    drop_defaults(handover, {{"finished_elements", 0}, {"rerun_folders", Json::object()}});
  drop_defaults(object, defaults);
  return pack(object);
}

JobSpec decode_job_spec(std::string_view bytes) { return unpack(bytes).get<JobSpec>(); }

std::string encode(const Credentials& credentials) { return pack(credentials); }

Credentials decode_credentials(std::string_view bytes) { return unpack(bytes).get<Credentials>(); }

std::string joined_folder(const std::string& from, const std::string& name) {
  return (std::filesystem::path(from) / name / "").lexically_normal().parent_path();
}

bool stays_inside_folder(std::string_view file_name) {
  const auto steps = words(file_name, "/");
  if (steps.empty() || file_name.starts_with('/')) return false;
  return steps.back() != "." && std::ranges::count(steps, "..") == 0;
}

bool is_plain_path(std::string_view file_name) {
  const auto is_odd = [](std::string_view step) { return step.empty() || step == "." || step == ".."; };
  return std::ranges::none_of(split(file_name, "/"), is_odd) && file_name.find('\0') == std::string::npos;
}

}  // namespace besd
