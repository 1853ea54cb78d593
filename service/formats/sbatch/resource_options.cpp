// What sbatch's options ask of nodes. An option whose value we cannot read is left to Slurm.
#include <algorithm>

#include <fmt/format.h>

#include "service/formats/sbatch/typed_request.h"
#include "service/model/activity/needs_text.h"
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
  const MaybeCount seconds = parse_clock_time(text);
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
auto take_option(SbatchOptions& options, std::string_view name, Parse parse) -> decltype(parse("")) {
  const auto value = last_value(options, name);
  if (!value) return std::nullopt;
  auto parsed = parse(*value);
  if (parsed) drop_options(options, name);
  return parsed;
}

MaybeCount count_in_option(const SbatchOptions& options, std::string_view name) {
  return least_of(last_value(options, name).value_or(""));
}

// On one machine, besd sets the variables that Slurm would.
void tell_job(JobSpec& spec, const char* variable, MaybeCount value) {
  if (value) spec.environment.try_emplace(variable, std::to_string(*value));
}

// Gives the number of tasks.
Count read_processors(SbatchOptions& options, JobSpec& spec, bool has_slurm) {
  Requirements& needs = spec.needs;
  // Only Slurm can choose from a range of nodes.
  if (const auto nodes = take_option(options, "nodes", has_slurm ? count_of : least_of)) needs.nodes = nodes;
  MaybeCount tasks = take_option(options, "ntasks", count_of);
  const MaybeCount tasks_per_node = take_option(options, "ntasks-per-node", count_of);
  const MaybeCount task_size = take_option(options, "cpus-per-task", count_of);
  if (!tasks && tasks_per_node) tasks = *tasks_per_node * needs.nodes.value_or(1);
  const Count task_count = tasks.value_or(needs.nodes.value_or(1));
  if ((tasks || task_size) && !needs.processors) needs.processors = task_count * task_size.value_or(1);
  if (!has_slurm) {
    tell_job(spec, "SLURM_NTASKS", tasks);
    tell_job(spec, "SLURM_NTASKS_PER_NODE", tasks_per_node);
    tell_job(spec, "SLURM_CPUS_PER_TASK", task_size);
    return task_count;
  }
  if (task_size) needs.processors_per_task = *task_size;
  // Otherwise the number for each node is only an upper bound.
  const bool fills_nodes =
      tasks_per_node && task_count == *tasks_per_node * needs.nodes.value_or(task_count / *tasks_per_node);
  if (fills_nodes) needs.processors_per_node = *tasks_per_node * task_size.value_or(1);
  return task_count;
}

void read_devices(SbatchOptions& options, Requirements& needs, Count tasks) {
  const Count nodes = needs.nodes.value_or(1);
  // A job's needs are for each node.
  const auto add = [&](const std::optional<std::vector<Resource>>& resources, Count times) {
    for (Resource resource : resources.value_or(std::vector<Resource>())) {
      resource.count = (resource.count * times + nodes - 1) / nodes;
      needs.resources.push_back(std::move(resource));
    }
  };
  add(take_option(options, "gres", resources_of), nodes);
  add(take_option(options, "gpus-per-node", gpus_of), nodes);
  add(take_option(options, "gpus", gpus_of), 1);
  add(take_option(options, "gpus-per-task", gpus_of), tasks);
}

void read_memory(SbatchOptions& options, JobSpec& spec, bool has_slurm) {
  Requirements& needs = spec.needs;
  if (const auto bytes = take_option(options, "mem", bytes_of)) {
    needs.memory_per_node = bytes;
    if (!has_slurm) tell_job(spec, "SLURM_MEM_PER_NODE", *bytes >> 20);
  }
  if (const auto bytes = take_option(options, "mem-per-cpu", bytes_of)) {
    needs.memory = *bytes * needs.total_processors();
    if (!has_slurm) tell_job(spec, "SLURM_MEM_PER_CPU", *bytes >> 20);
  }
}

void set_count(SbatchOptions& options, const char* name, Count value) {
  drop_options(options, name);
  options.push_back({name, std::to_string(value)});
}

constexpr std::string_view task_options = "ntasks ntasks-per-node cpus-per-task";

// A script keeps its one task, or its several threaded tasks, and each is resized. False if the script has
// several tasks of one processor, so that their number must change.
bool resize_tasks(SbatchOptions& options, const JobSpec& spec) {
  const Count all = spec.needs.processors.value();
  const Count nodes = spec.needs.nodes.value_or(count_in_option(options, "nodes").value_or(1));
  const Count tasks = count_in_option(options, "ntasks")
                          .value_or(nodes * count_in_option(options, "ntasks-per-node").value_or(1));
  const Count size = count_in_option(options, "cpus-per-task").value_or(1);
  const bool keeps_tasks = tasks == 1 || (size > 1 && all % tasks == 0);
  if (keeps_tasks) set_count(options, "cpus-per-task", all / tasks);
  if (keeps_tasks || size == 1) return keeps_tasks;
  // The tasks keep their size, so fit_tasks_to_processors() works out their number.
  drop_options(options, task_options);
  set_count(options, "cpus-per-task", size);
  return false;
}

}  // namespace

void fit_tasks_to_processors(SbatchOptions& options, const JobSpec& spec, Findings& findings) {
  const Requirements& needs = spec.needs;
  if (!needs.processors && !needs.processors_per_node) return;
  const auto counts_tasks = [](const SbatchOption& option) { return is_among(option.name, task_options); };
  const bool has_other_counts = needs.processors_per_node || !spec.parallel_variation.empty() ||
                                std::ranges::any_of(options, [&](const SbatchOption& one) {
                                  return one.line == 0 && counts_tasks(one);
                                });
  if (!spec.script.empty() && !has_other_counts && resize_tasks(options, spec)) return;

  std::erase_if(options, [&](const SbatchOption& option) { return option.line > 0 && counts_tasks(option); });
  const MaybeCount tasks = count_in_option(options, "ntasks");
  const MaybeCount each = count_in_option(options, "cpus-per-task");
  if (!needs.processors || (!tasks && !each)) return;
  const Count all = *needs.processors;
  const Count task_count = tasks ? *tasks : all / each.value_or(1);
  const Count task_size = each ? *each : all / task_count;
  if (task_count * task_size != all) {
    findings.add_about(
        "needs", Finding::invalid,
        fmt::format("{} processors do not make whole tasks of that number and size; give --tasks "
                    "and --cpus-per-task instead",
                    all));
  }
  if (!tasks) set_count(options, "ntasks", task_count);
  if (!each) set_count(options, "cpus-per-task", task_size);
}

SbatchOptions read_resource_options(SbatchOptions options, JobSpec& spec, bool has_slurm) {
  Requirements& needs = spec.needs;
  read_devices(options, needs, read_processors(options, spec, has_slurm));
  read_memory(options, spec, has_slurm);
  if (const auto seconds = take_option(options, "time", seconds_of)) spec.wall_seconds = seconds;
  if (auto traits = take_option(options, "constraint", traits_of)) needs.traits = std::move(*traits);
  if (last_value(options, "exclusive") == "") {
    needs.exclusive = true;
    drop_options(options, "exclusive");
  }
  if (!has_slurm) return options;
  if (auto partition = take_option(options, "partition", unless_empty))
    needs.partition = std::move(*partition);
  return options;
}

}  // namespace besd
