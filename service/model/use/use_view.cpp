#include "service/model/use/use_view.h"

#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

std::optional<double> seconds_of(std::optional<Duration> length) {
  if (!length || *length < 0ms) return std::nullopt;
  return in_seconds(*length);
}

template <class Number>
MaybeCount count_of(std::optional<Number> number) {
  if (!number || *number < 0) return std::nullopt;
  return static_cast<Count>(*number);
}

UseFigures figures_in(const Usage& usage) {
  UseFigures figures{.wall_seconds = seconds_of(usage.wall_time),
                     .requested_seconds = count_of(seconds_of(usage.time_limit)),
                     .requested_processors = count_of(usage.processors),
                     .user_seconds = seconds_of(usage.user_time),
                     .system_seconds = seconds_of(usage.system_time),
                     .processor_efficiency = processor_efficiency(usage),
                     .processor_coverage = coverage_of(usage.processors_measured_for, usage),
                     .requested_memory_bytes = count_of(usage.memory_bytes),
                     .peak_memory_bytes = count_of(usage.peak_memory_bytes),
                     .peak_memory_with_cache_bytes = count_of(usage.peak_memory_with_cache_bytes),
                     .memory_coverage = coverage_of(usage.memory_measured_for, usage),
                     .requested_gpus = count_of(usage.gpus),
                     .idle_gpus = count_of(usage.idle_gpus),
                     .gpu_utilization = gpu_utilization(usage),
                     .peak_gpu_memory_bytes = count_of(usage.peak_gpu_memory_bytes),
                     .gpu_coverage = coverage_of(usage.gpus_measured_for, usage)};
  if (usage.usable_processors < usage.processors)
    figures.usable_processors = count_of(usage.usable_processors);
  // The use exceeds what was requested if nothing confines the job.
  if (figures.user_seconds && usage.processors_measured_for > 0ms) {
    const double used = *figures.user_seconds + figures.system_seconds.value_or(0);
    figures.used_processors = round_measure(used / in_seconds(*usage.processors_measured_for));
  }
  // A peak that no sample went into is the largest process's peak, as the job ended.
  if (figures.peak_memory_bytes && !figures.memory_coverage) figures.memory_coverage = 0;
  return figures;
}

// Slurm gives any remainder to a job's first nodes.
Usage share_of_node(const Usage& usage, std::int64_t place, std::int64_t nodes) {
  Usage share{.wall_time = usage.wall_time};
  for (const auto given :
       {&Usage::processors, &Usage::usable_processors, &Usage::memory_bytes, &Usage::gpus}) {
    if (const auto all = usage.*given) share.*given = *all / nodes + (place < *all % nodes ? 1 : 0);
  }
  return share;
}

std::vector<NodeUse> nodes_of(const Activity& activity, const JobMeter* meter) {
  std::vector<NodeUse> nodes;
  if (!activity.usage.wall_time) return nodes;
  const JobMeter unmeasured(Time(), meter != nullptr ? Strings() : expand_hostlist(activity.nodes));
  const std::vector<NodeMeter>& meters = meter != nullptr ? meter->nodes() : unmeasured.nodes();
  if (meters.size() == 1) return {{meters.front().node, figures_in(activity.usage)}};
  for (const NodeMeter& node : meters) {
    const Usage share = share_of_node(activity.usage, std::ssize(nodes), std::ssize(meters));
    nodes.push_back({node.node, figures_in(JobMeter::usage_of_node(node, share))});
  }
  return nodes;
}

std::optional<double> rounded(std::optional<double> measure) {
  if (!measure) return std::nullopt;
  return round_measure(*measure);
}

std::vector<UsePoint> series_of(const JobMeter& meter, Duration wall_time) {
  const UseSeries& series = meter.series();
  std::vector<UsePoint> points;
  // Nodes go on reporting until besd hears that the job has ended.
  for (Duration from{}; points.size() < series.size() && from < wall_time; from += series.step) {
    const UseSeries::Point point = series.at(points.size());
    points.push_back({meter.started() + from, rounded(point[UseSeries::processors]),
                      count_of(point[UseSeries::memory]), rounded(point[UseSeries::gpu_utilization]),
                      count_of(point[UseSeries::gpu_memory])});
  }
  return points;
}

}  // namespace

// Until the job has been given anything, what the job asked for stands in.
UseFigures figures_of_job(const Activity& activity) {
  Usage usage = activity.usage;
  if (!usage.processors) usage.processors = activity.requested.processors;
  if (!usage.memory_bytes) usage.memory_bytes = activity.requested.memory_bytes;
  if (!usage.gpus) usage.gpus = activity.requested.gpus;
  if (!usage.time_limit) usage.time_limit = activity.requested.wall_time;
  UseFigures figures = figures_in(usage);
  if (!activity.nodes.empty()) figures.node_count = expand_hostlist(activity.nodes).size();
  return figures;
}

JobUse use_of(const Activity& activity, const JobMeter* meter, AdviceContext context) {
  JobUse use{activity.id, activity.state, figures_of_job(activity), nodes_of(activity, meter)};
  if (meter != nullptr) use.series = series_of(*meter, activity.usage.wall_time.value_or(0ms));
  for (const NodeUse& node : use.nodes)
    context.fullest_node_bytes = std::max(context.fullest_node_bytes, node.figures.peak_memory_bytes);
  use.advice = advise(activity, context);
  use.source = activity.usage.source;
  return use;
}

std::vector<RunUse> runs_of(const Activity& activity, const std::vector<Run>& ended) {
  std::vector<RunUse> runs;
  for (const Run& run : ended) {
    UseFigures figures = figures_in(run.usage());
    figures.user_seconds = figures.system_seconds = {};  // A run keeps only their sum.
    runs.push_back({run.started, run.ended, figures});
  }
  const bool is_running = activity.phase == Phase::executing && activity.started;
  if (is_running) runs.push_back({*activity.started, std::nullopt, figures_of_job(activity)});
  const bool has_only_this_run = runs.size() == 1 && activity.started;
  if (has_only_this_run) runs.clear();
  return runs;
}

JobWaste waste_of(const Activity& activity, unsigned kinds_asked_for) {
  const unsigned kinds = activity.usage.waste;
  return {kinds, size_of_waste(activity.usage, kinds & kinds_asked_for), figures_of_job(activity)};
}

std::string usage_status(State state) {
  constexpr auto names =
      std::to_array<std::string_view>({"queued", "started", "completed", "failed", "aborted"});
  static_assert(names.size() == names_of<State>.size());
  return std::string(names.at(static_cast<size_t>(state)));
}

}  // namespace besd
