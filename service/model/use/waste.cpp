#include "service/model/use/waste.h"

#include <cmath>

#include "service/model/use/site_terms.h"

namespace besd {

namespace {

constexpr double least_coverage = 0.6;
constexpr double low_processor_efficiency = 0.65;
// A job with GPUs needs some processors only to feed the GPUs.
constexpr double low_processor_efficiency_beside_gpus = 0.2;
constexpr double most_low_gpu_utilization = 0.15;
constexpr double low_memory_use = 0.7;
constexpr std::int64_t least_memory_waste_per_node = 256 << 20;

constexpr std::array<std::pair<std::string_view, unsigned>, 3> waste_names{
    {{"processors", wastes_processors}, {"memory", wastes_memory}, {"gpu", wastes_gpus}}};

double real(std::optional<std::int64_t> number) { return static_cast<double>(number.value_or(0)); }

std::optional<double> fraction_used(std::optional<Duration> used, std::optional<std::int64_t> count,
                                    std::optional<Duration> measured_for) {
  const double available = real(count) * in_seconds(measured_for.value_or(0ms));
  if (!used || available <= 0) return std::nullopt;
  return round_measure(std::clamp(in_seconds(*used) / available, 0.0, 1.0));
}

bool is_covered(std::optional<Duration> measured_for, const Usage& usage) {
  return coverage_of(measured_for, usage) >= least_coverage;
}

std::optional<std::int64_t> usable_processors(const Usage& usage) {
  return usage.usable_processors ? usage.usable_processors : usage.processors;
}

bool knows_processors(const Usage& usage) {
  return processor_efficiency(usage) && is_covered(usage.processors_measured_for, usage);
}

// Busy threads measure a little over or under their number.
std::int64_t threads_at_work(const Usage& usage) {
  return std::max<std::int64_t>(1, std::llround(std::ceil(round_measure(busy_processors(usage) - 0.1))));
}

// Where a site limits the memory of each processor, processors are the price of memory.
std::int64_t processors_for_memory(const Usage& usage) {
  if (usage.most_memory_per_processor.value_or(0) <= 0) return 1;
  const double bytes =
      knows_memory(usage) ? headroom * real(usage.peak_memory_bytes) : real(usage.memory_bytes);
  return std::llround(std::ceil(bytes / real(usage.most_memory_per_processor)));
}

// Several threads keep the core each that they had. A job that asked for all of a core's threads must then
// ask for more processors than it has threads.
std::int64_t processors_needed(const Usage& usage, const JobSize& asked) {
  const std::int64_t threads = threads_at_work(usage);
  const bool keeps_cores = threads > 1 && !asked.is_exclusive;
  const std::int64_t asked_per_core = std::max<std::int64_t>(1, asked.processors() / cores_of(usage));
  return std::max(keeps_cores ? threads * asked_per_core : threads, processors_for_memory(usage));
}

bool knows_gpus(const Usage& usage) {
  return gpu_utilization(usage) && is_covered(usage.gpus_measured_for, usage);
}

}  // namespace

std::optional<double> processor_efficiency(const Usage& usage) {
  if (!usage.user_time) return std::nullopt;
  const Duration used = *usage.user_time + usage.system_time.value_or(0ms);
  return fraction_used(used, usable_processors(usage), usage.processors_measured_for);
}

std::optional<double> gpu_utilization(const Usage& usage) {
  return fraction_used(usage.gpu_time, usage.gpus, usage.gpus_measured_for);
}

std::optional<double> coverage_of(std::optional<Duration> measured_for, const Usage& usage) {
  return fraction_used(measured_for, 1, usage.wall_time);
}

bool has_settled(const Usage& usage, Duration settle) {
  return usage.wall_time && *usage.wall_time >= settle;
}

double busy_processors(const Usage& usage) {
  if (!processor_efficiency(usage)) return 0;
  const Duration used = usage.user_time.value_or(0ms) + usage.system_time.value_or(0ms);
  const double busy =
      round_measure(in_seconds(used) / in_seconds(usage.processors_measured_for.value_or(1ms)));
  return std::min(busy, real(usable_processors(usage)));
}

bool knows_memory(const Usage& usage) {
  return usage.memory_bytes && usage.peak_memory_bytes && is_covered(usage.memory_measured_for, usage);
}

JobSize size_asked_for(const Usage& usage) {
  const RequestForm& form = usage.form;
  const std::int64_t nodes = std::max<std::int64_t>(1, usage.node_count.value_or(1));
  const std::int64_t processors = std::max(nodes, form.processors.value_or(usage.processors.value_or(1)));
  const std::int64_t tasks = std::clamp<std::int64_t>(form.tasks.value_or(processors), 1, processors);
  return {nodes, tasks, processors / tasks, form.is_exclusive && !usage.gets_whole_nodes};
}

JobSize size_without_idle_nodes(const Usage& usage) {
  JobSize size = size_asked_for(usage);
  const std::int64_t busy_nodes = size.nodes - usage.idle_nodes.value_or(0);
  if (!knows_processors(usage) || busy_nodes < 1) return size;
  size.tasks = divided_up(size.tasks * busy_nodes, size.nodes);
  size.nodes = busy_nodes;
  return size;
}

JobSize size_needed(const Usage& usage) {
  const JobSize asked = size_asked_for(usage);
  JobSize size = size_without_idle_nodes(usage);
  if (!knows_processors(usage) || usage.gets_whole_nodes) return size;
  // One thread is enough to keep a core busy.
  const std::int64_t cores = divided_up(cores_of(usage) * size.nodes, asked.nodes);
  const double low = usage.gpus > 0 ? low_processor_efficiency_beside_gpus : low_processor_efficiency;
  const double busy = busy_processors(usage);
  const std::int64_t least_cores =
      std::max({threads_at_work(usage), size.nodes,
                divided_up(processors_for_memory(usage), usage.processors_per_core.value_or(1))});
  if (busy >= low * real(cores) || least_cores >= cores) return size;

  const std::int64_t needed = processors_needed(usage, asked);
  size.is_exclusive = false;
  size.per_task = divided_up(needed, size.tasks);
  // Such a job would lose a GPU with each task.
  const bool must_keep_tasks = usage.form.gpu_option == "gpus-per-task";
  if (size.per_task == 1 && busy < low * real(size.tasks) && !must_keep_tasks)
    size.tasks = std::min(size.tasks, size.nodes * divided_up(needed, size.nodes));
  if (!asked.is_exclusive) size.per_task = std::min(size.per_task, asked.per_task);
  return size;
}

bool has_spare_memory(const Usage& usage) {
  if (!usage.chose_memory || !knows_memory(usage)) return false;
  const bool is_low = real(usage.peak_memory_bytes) < low_memory_use * real(usage.memory_bytes);
  const std::int64_t unused = usage.memory_bytes.value_or(0) - usage.peak_memory_bytes.value_or(0);
  return is_low && unused >= least_memory_waste_per_node * usage.node_count.value_or(1);
}

std::int64_t unwanted_gpus(const Usage& usage) {
  if (!usage.gets_whole_nodes) return 0;
  return std::max<std::int64_t>(0, usage.gpus.value_or(0) - usage.form.gpus.value_or(0));
}

std::int64_t spare_gpus(const Usage& usage) {
  if (!knows_gpus(usage)) return 0;
  const std::int64_t idle = std::min(usage.idle_gpus.value_or(0), usage.gpus.value_or(0));
  return std::max<std::int64_t>(0, idle - unwanted_gpus(usage));
}

std::optional<double> low_gpu_utilization(const Usage& usage) {
  const std::int64_t wanted = usage.gpus.value_or(0) - unwanted_gpus(usage);
  if (!knows_gpus(usage) || wanted == 0) return std::nullopt;
  const double utilization = gpu_utilization(usage).value_or(0) * real(usage.gpus) / real(wanted);
  if (utilization > most_low_gpu_utilization) return std::nullopt;
  return utilization;
}

unsigned waste_in(const Usage& usage, Duration settle) {
  unsigned waste = 0;
  if (!has_settled(usage, settle)) return waste;
  if (size_needed(usage) != size_asked_for(usage)) waste |= wastes_processors;
  if (has_spare_memory(usage)) waste |= wastes_memory;
  if (spare_gpus(usage) > 0 || low_gpu_utilization(usage)) waste |= wastes_gpus;
  return waste;
}

double size_of_waste(const Usage& usage, unsigned kinds) {
  constexpr double processors_per_gpu = 16;
  constexpr double bytes_per_processor = 4.0 * (1 << 30);
  double processors = 0;
  if ((kinds & wastes_processors) != 0)
    processors += real(usable_processors(usage)) * (1 - processor_efficiency(usage).value_or(1));
  if ((kinds & wastes_memory) != 0)
    processors += (real(usage.memory_bytes) - real(usage.peak_memory_bytes)) / bytes_per_processor;
  if ((kinds & wastes_gpus) != 0)
    processors += processors_per_gpu * real(usage.gpus) * (1 - gpu_utilization(usage).value_or(1));
  return round_measure(processors * in_seconds(usage.wall_time.value_or(0ms)));
}

Strings names_of_waste(unsigned kinds) {
  Strings names;
  for (const auto& [name, bit] : waste_names) {
    if ((kinds & bit) != 0) names.emplace_back(name);
  }
  return names;
}

std::optional<unsigned> waste_named(std::string_view name) {
  if (same_ignoring_case(name, "any")) return wastes_any;
  for (const auto& [known, bit] : waste_names) {
    if (same_ignoring_case(name, known)) return bit;
  }
  return std::nullopt;
}

}  // namespace besd
