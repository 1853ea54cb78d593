#include "service/model/activity/activity.h"

#include <limits>

namespace besd {

namespace {

// A request can be absurdly large, and must still not wrap round.
std::int64_t capped_product(Count each, Count times) {
  constexpr Count most = std::numeric_limits<std::int64_t>::max();
  if (times > 0 && each > most / times) return most;
  return static_cast<std::int64_t>(each * times);
}

MaybeCount stated_nodes(const Requirements& needs) {
  if (needs.nodes || !needs.processors_per_node) return needs.nodes;
  return (needs.total_processors() + *needs.processors_per_node - 1) / *needs.processors_per_node;
}

}  // namespace

std::optional<std::string> sub_state_of(Phase phase) {
  if (phase == Phase::staging_in) return "Staging-In";
  if (phase == Phase::executing) return "Executing";
  if (phase == Phase::staging_out) return "Staging-Out";
  return std::nullopt;
}

std::string why_files_are_gone(const Activity& activity) {
  const char* cause = activity.files == files::expired ? "have expired (jobs.keep_days)" : "were removed";
  return "the files of job " + std::to_string(activity.id) + " " + cause;
}

std::string Job::folder() const {
  const std::string top = jobs_folder + "/" + std::to_string(activity.parent.value_or(activity.id));
  if (!activity.parent) return top + "-" + tag;
  return top + "-" + array_tag_in(tag) + "/" + std::to_string(activity.array_index.value_or(0));
}

std::string Job::attempt_tag() const {
  return activity.attempt() == 0 ? tag : tag + "-" + std::to_string(activity.attempt());
}

Job Job::array() const { return {{.id = activity.parent.value()}, array_tag_in(tag), jobs_folder}; }

std::string element_tag(std::string_view array_tag, std::int64_t index) {
  return std::string(array_tag) + "_" + std::to_string(index);
}

std::string array_tag_in(std::string_view tag) { return std::string(tag.substr(0, tag.find('_'))); }

JobSpec element_spec(JobSpec spec) {
  spec.awaited_files.clear();
  spec.awaited_archives.clear();
  spec.awaited_manifest.clear();
  spec.dependencies.clear();
  spec.handovers.clear();
  spec.array.clear();
  return spec;
}

Job element_job(const Job& array, Activity element) {
  if (!array.ours()) return {std::move(element)};
  std::string tag = element_tag(array.tag, element.array_index.value());
  return {.activity = std::move(element),
          .tag = std::move(tag),
          .jobs_folder = array.jobs_folder,
          .spec = element_spec(array.spec),
          .directory_start = array.directory_start};
}

Job Job::whole() const {
  if (!read_spec) return *this;
  return {activity, tag, jobs_folder, read_spec(), dependencies};
}

// Where the number of nodes is open, what is asked of each node is counted once.
Requested Requested::by(const Requirements& needs) {
  Requested requested;
  const Count nodes = stated_nodes(needs).value_or(1);
  requested.processors = needs.total_processors();
  requested.nodes = stated_nodes(needs);
  if (needs.memory_on_one_node() > 0) {
    requested.memory_bytes = std::max(capped_product(needs.memory_per_node.value_or(0), nodes),
                                      capped_product(needs.memory.value_or(0), 1));
  }
  Count gpus_per_node = 0;
  for (const Resource& resource : needs.resources) {
    if (resource.kind == "gpu") gpus_per_node += resource.count;
  }
  requested.gpus = capped_product(gpus_per_node, nodes);
  return requested;
}

Requested Requested::by(const JobSpec& spec) {
  if (!spec.has_program()) return {};
  Requested requested = by(spec.needs);
  if (spec.wall_seconds) requested.wall_time = from_seconds(*spec.wall_seconds);
  return requested;
}

}  // namespace besd
