// What sbatch's options ask of a machine. An option whose value means nothing here is left in place, to be
// named.
#include <algorithm>

#include <fmt/core.h>

#include "service/model/activity/batch_script.h"
#include "service/model/activity/sbatch_options.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

MaybeCount count_of(std::string_view text) {
  const auto number = parse_number<std::uint32_t>(text);
  return number > 0U && number <= 10'000'000U ? MaybeCount(number) : std::nullopt;
}

// "1-4" is from one to four.
MaybeCount least_of(std::string_view text) { return count_of(split(text, "-").front()); }

// Megabytes, unless the text has a unit.
MaybeCount bytes_of(std::string_view text) {
  const size_t digits = std::min(text.find_first_not_of("0123456789"), text.size());
  const auto number = parse_number<std::uint32_t>(text.substr(0, digits));
  std::string unit = lower(text.substr(digits));
  if (unit.size() == 2 && unit.ends_with('b')) unit.pop_back();
  const size_t power = std::string_view("kmgt").find(unit.empty() ? "m" : unit);
  if (number.value_or(0) == 0 || unit.size() > 1 || power == std::string_view::npos) return std::nullopt;
  const Count bytes = Count{*number} << (10 * (power + 1));
  return bytes >> (10 * (power + 1)) == *number ? MaybeCount(bytes) : std::nullopt;
}

MaybeCount seconds_of(std::string_view text) {
  const MaybeCount seconds = parse_sbatch_time(text);
  return seconds > 0U && seconds <= longest_wall_seconds ? seconds : std::nullopt;
}

// "gpu", "gpu:2", "gpu:a100" or "gpu:a100:2", with commas between several.
std::optional<std::vector<Resource>> resources_of(std::string_view text) {
  std::vector<Resource> resources;
  for (const auto item : split(text, ",")) {
    auto parts = split(item, ":");
    const MaybeCount count = parts.size() > 1 ? parse_number<Count>(parts.back()) : std::nullopt;
    if (count) parts.pop_back();
    if (parts.size() > 2 || parts[0].empty()) return std::nullopt;
    if (count == 0U || parts[0] == "none") continue;
    resources.push_back(
        {std::string(parts[0]), parts.size() > 1 ? std::string(parts[1]) : "", count.value_or(1)});
  }
  return resources;
}

std::optional<std::vector<Resource>> gpus_of(std::string_view text) {
  return resources_of("gpu:" + replace_all(text, ",", ",gpu:"));
}

// Only "a&b" is a list of traits. Anything else is a choice that only Slurm can make.
std::optional<Strings> traits_of(std::string_view text) {
  if (text.find_first_of("|[](*") != std::string_view::npos) return std::nullopt;
  const auto names = words(text, "&,");
  return Strings(names.begin(), names.end());
}

// Takes the option out, if the option is there and `parse` understands its value.
template <class Parse>
auto take_option(Strings& options, std::string_view name, Parse parse) -> decltype(parse("")) {
  const auto value = value_of_option(options, name);
  if (!value) return std::nullopt;
  auto parsed = parse(*value);
  if (parsed) std::erase(options, fmt::format("--{}={}", name, *value));
  return parsed;
}

// Gives the number of tasks.
Count apply_processors(JobSpec& spec) {
  Strings& options = spec.scheduler_options;
  Requirements& needs = spec.needs;
  if (const auto nodes = take_option(options, "nodes", least_of)) needs.nodes = nodes;
  MaybeCount tasks = take_option(options, "ntasks", count_of);
  const MaybeCount tasks_per_node = take_option(options, "ntasks-per-node", count_of);
  const MaybeCount task_size = take_option(options, "cpus-per-task", count_of);
  if (!tasks && tasks_per_node) tasks = *tasks_per_node * needs.nodes.value_or(1);
  const Count task_count = tasks.value_or(needs.nodes.value_or(1));
  if ((tasks || task_size) && !needs.processors) needs.processors = task_count * task_size.value_or(1);

  const auto tell = [&](const char* variable, MaybeCount value) {
    if (value) spec.environment.try_emplace(variable, std::to_string(*value));
  };
  tell("SLURM_NTASKS", tasks);
  tell("SLURM_NTASKS_PER_NODE", tasks_per_node);
  tell("SLURM_CPUS_PER_TASK", task_size);
  return task_count;
}

void apply_devices(JobSpec& spec, Count tasks) {
  Strings& options = spec.scheduler_options;
  const Count nodes = spec.needs.nodes.value_or(1);
  // A job's needs are for each node.
  const auto add = [&](const std::optional<std::vector<Resource>>& resources, Count times) {
    for (Resource resource : resources.value_or(std::vector<Resource>())) {
      resource.count = (resource.count * times + nodes - 1) / nodes;
      spec.needs.resources.push_back(std::move(resource));
    }
  };
  add(take_option(options, "gres", resources_of), nodes);
  add(take_option(options, "gpus-per-node", gpus_of), nodes);
  add(take_option(options, "gpus", gpus_of), 1);
  add(take_option(options, "gpus-per-task", gpus_of), tasks);
}

void apply_memory(JobSpec& spec) {
  Requirements& needs = spec.needs;
  if (const auto bytes = take_option(spec.scheduler_options, "mem", bytes_of)) {
    needs.memory_per_node = bytes;
    spec.environment.try_emplace("SLURM_MEM_PER_NODE", std::to_string(*bytes >> 20));
  }
  if (const auto bytes = take_option(spec.scheduler_options, "mem-per-cpu", bytes_of)) {
    needs.memory = *bytes * needs.total_processors();
    spec.environment.try_emplace("SLURM_MEM_PER_CPU", std::to_string(*bytes >> 20));
  }
}

}  // namespace

JobSpec with_resource_options_applied(JobSpec spec) {
  Strings& options = spec.scheduler_options;
  apply_devices(spec, apply_processors(spec));
  apply_memory(spec);
  if (const auto seconds = take_option(options, "time", seconds_of)) spec.wall_seconds = seconds;
  if (auto traits = take_option(options, "constraint", traits_of)) spec.needs.traits = std::move(*traits);
  if (std::erase(options, "--exclusive") > 0) spec.needs.exclusive = true;
  return spec;
}

}  // namespace besd
