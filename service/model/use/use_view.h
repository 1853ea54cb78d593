// A job's use as an answer shows it. The service makes these views, and the client reads them back. No name
// here is also a name in NodeStatus, whose figures are the whole node's.
#pragma once

#include "common/figure.h"
#include "service/model/use/advice.h"
#include "service/model/use/job_meter.h"
#include "service/model/use/run.h"

namespace besd {

// Of a job, or of its part on one node.
struct UseFigures {
  std::optional<double> wall_seconds;
  MaybeCount requested_seconds;
  MaybeCount node_count;
  MaybeCount requested_processors;
  MaybeCount usable_processors;  // Only if that is fewer.
  std::optional<double> used_processors;
  std::optional<double> user_seconds;
  std::optional<double> system_seconds;
  std::optional<double> processor_efficiency;
  std::optional<double> processor_coverage;
  MaybeCount requested_memory_bytes;
  MaybeCount peak_memory_bytes;
  MaybeCount peak_memory_with_cache_bytes;
  std::optional<double> memory_coverage;
  MaybeCount requested_gpus;
  MaybeCount idle_gpus;
  std::optional<double> gpu_utilization;
  MaybeCount peak_gpu_memory_bytes;
  std::optional<double> gpu_coverage;
};

struct NodeUse {
  std::string name;
  UseFigures figures;  // The requested figures are an even share of the job's request.
};

// The use from this point's time until the next point's time.
struct UsePoint {
  Time at;
  std::optional<double> used_processors;
  MaybeCount used_memory_bytes;
  std::optional<double> gpu_utilization;
  MaybeCount used_gpu_memory_bytes;
};

// One stay on its nodes of a job that had several.
struct RunUse {
  Time started;
  std::optional<Time> ended;
  UseFigures figures;
};

// Each figure by itself, over the elements of an array that have started.
struct ElementsUse {
  Count started = 0;
  Count out_of_memory = 0;
  Count out_of_time = 0;
  UseFigures least;
  UseFigures median;
  UseFigures most;
};

struct JobUse {
  ActivityId id = 0;
  State state = State::pending;
  UseFigures figures;
  std::vector<NodeUse> nodes;
  std::vector<UsePoint> series;
  std::vector<Advice> advice;
  std::string source;
  std::vector<RunUse> runs;  // Only if the job was put back in the queue.
  std::optional<ElementsUse> elements;
};

// What a listing says of a job that was selected for its waste.
struct JobWaste {
  unsigned kinds = 0;
  double size = 0;  // Of the kinds that were asked for.
  UseFigures figures;
};

// The activity has its usage up to now. `meter` is null if the job has no meter.
JobUse use_of(const Activity& activity, const JobMeter* meter, AdviceContext context);
UseFigures figures_of_job(const Activity& activity);
// `ended` has the job's runs that are over, in order.
std::vector<RunUse> runs_of(const Activity& activity, const std::vector<Run>& ended);
JobWaste waste_of(const Activity& activity, unsigned kinds_asked_for);
// The state, as Usage Records name it.
std::string usage_status(State state);

// clang-format off
inline constexpr std::tuple use_figures{
    Figure{&UseFigures::wall_seconds,                 BESD_AS(wallSeconds)},
    Figure{&UseFigures::requested_seconds,            BESD_AS(requestedSeconds)},
    Figure{&UseFigures::node_count,                   BESD_AS(nodeCount)},
    Figure{&UseFigures::requested_processors,         BESD_AS(requestedProcessors)},
    Figure{&UseFigures::usable_processors,            BESD_AS(usableProcessors)},
    Figure{&UseFigures::used_processors,              BESD_AS(usedProcessors)},
    Figure{&UseFigures::user_seconds,                 BESD_AS(userSeconds)},
    Figure{&UseFigures::system_seconds,               BESD_AS(systemSeconds)},
    Figure{&UseFigures::processor_efficiency,         BESD_AS(processorEfficiency)},
    Figure{&UseFigures::processor_coverage,           BESD_AS(processorCoverage)},
    Figure{&UseFigures::requested_memory_bytes,       BESD_AS(requestedMemoryBytes)},
    Figure{&UseFigures::peak_memory_bytes,            BESD_AS(peakMemoryBytes)},
    Figure{&UseFigures::peak_memory_with_cache_bytes, BESD_AS(peakMemoryWithCacheBytes)},
    Figure{&UseFigures::memory_coverage,              BESD_AS(memoryCoverage)},
    Figure{&UseFigures::requested_gpus,               BESD_AS(requestedGpus)},
    Figure{&UseFigures::idle_gpus,                    BESD_AS(idleGpus)},
    Figure{&UseFigures::gpu_utilization,              BESD_AS(gpuUtilization)},
    Figure{&UseFigures::peak_gpu_memory_bytes,        BESD_AS(peakGpuMemoryBytes)},
    Figure{&UseFigures::gpu_coverage,                 BESD_AS(gpuCoverage)},
};

inline constexpr std::tuple point_figures{
    Figure{&UsePoint::used_processors,       BESD_AS(usedProcessors)},
    Figure{&UsePoint::used_memory_bytes,     BESD_AS(usedMemoryBytes)},
    Figure{&UsePoint::gpu_utilization,       BESD_AS(gpuUtilization)},
    Figure{&UsePoint::used_gpu_memory_bytes, BESD_AS(usedGpuMemoryBytes)},
};
// clang-format on

static_assert(row_count(use_figures) == member_count<UseFigures>(),
              "give the new member of UseFigures a row in use_figures");
static_assert(row_count(point_figures) + 1 == member_count<UsePoint>(),
              "give the new member of UsePoint a row in point_figures");

}  // namespace besd
