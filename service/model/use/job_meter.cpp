#include "service/model/use/job_meter.h"

#include <algorithm>
#include <cmath>

namespace besd {

namespace {

// The sums over some of a job's nodes.
struct NodeSums {
  std::int64_t count = 0;
  ProcessorTime processor_time;
  Duration processors_measured_for{};
  bool has_memory = false;
  // The least of any node, since the job's peak needs every node's figure.
  Duration memory_measured_for = Duration::max();
  Count peak_memory_bytes = 0;
  Count mapped_file_bytes = 0;
  double gpus_busy = 0;
  double gpus_measured = 0;
  double gpus_in_use = 0;
  Duration gpu_users_seen_for{};
  std::int64_t seeing_gpu_users = 0;
  MaybeCount peak_gpu_memory_bytes;
  std::int64_t idle = 0;

  void add(const NodeMeter& unsettled, Duration wall_time) {
    const NodeMeter node = unsettled.settled(wall_time);
    ++count;
    processor_time = processor_time + node.processor_time;
    processors_measured_for += std::min(wall_time, node.processors_measured_for);
    if (node.memory_measured_for > 0ms) has_memory = true;
    memory_measured_for = std::min({memory_measured_for, wall_time, node.memory_measured_for});
    peak_memory_bytes = std::max(peak_memory_bytes, node.peak_memory_bytes);
    mapped_file_bytes = std::max(mapped_file_bytes, node.mapped_file_bytes);
    gpus_busy += node.gpus_busy;
    gpus_measured += node.gpus_measured;
    gpus_in_use += node.gpus_in_use;
    gpu_users_seen_for += node.gpu_users_seen_for;
    if (node.gpu_users_seen_for > 0ms) ++seeing_gpu_users;
    peak_gpu_memory_bytes = std::max(peak_gpu_memory_bytes, node.peak_gpu_memory_bytes);
    // Under a fiftieth of one processor, over most of the run.
    const bool is_idle = 2 * node.processors_measured_for > wall_time &&
                         50 * node.processor_time.total() < node.processors_measured_for &&
                         node.gpus_busy == 0;
    if (is_idle) ++idle;
  }
};

void add_processor_time(Usage& usage, const NodeSums& sums) {
  if (sums.processors_measured_for == 0ms) return;
  const Duration sampled = sums.processor_time.total();
  const Duration sampled_for = sums.processors_measured_for / sums.count;
  const Duration counted = usage.user_time.value_or(0ms) + usage.system_time.value_or(0ms);
  if (usage.user_time && counted >= sampled && sums.count == 1) {
    if (usage.processors_measured_for) return;
    // The back end's count may lack steps. At the sampled rate, the count stands for this much of the run.
    const double stands_for = in_seconds(sampled_for) * in_seconds(counted + 1ms) / in_seconds(sampled + 1ms);
    usage.processors_measured_for = from_seconds(std::min(stands_for, in_seconds(*usage.wall_time)));
    return;
  }
  usage.user_time = sums.processor_time.user;
  usage.system_time = sums.processor_time.system;
  usage.processors_measured_for = sampled_for;
}

void add_memory(Usage& usage, const NodeSums& sums) {
  if (!sums.has_memory) return;
  // A shepherd gives its largest process's peak, which may have come between samples but includes mapped
  // files.
  const std::int64_t of_one_process =
      usage.peak_memory_bytes.value_or(0) - static_cast<std::int64_t>(sums.mapped_file_bytes);
  usage.peak_memory_bytes = std::max(of_one_process, static_cast<std::int64_t>(sums.peak_memory_bytes));
  usage.memory_measured_for = sums.memory_measured_for;
}

void add_gpus(Usage& usage, const NodeSums& sums) {
  const auto gpus = static_cast<double>(usage.gpus.value_or(0));
  if (gpus == 0) return;
  const double seen = gpus / static_cast<double>(sums.count) * in_seconds(sums.gpu_users_seen_for);
  const double idle = std::max(0.0, seen - sums.gpus_in_use);
  const double known = sums.gpus_measured + idle;
  usage.peak_gpu_memory_bytes = sums.peak_gpu_memory_bytes;
  if (known < 0.001) return;
  // Where nothing confines a job, the job can use more GPUs than it was given.
  const double measured_for = std::min(known / gpus, in_seconds(*usage.wall_time));
  usage.gpus_measured_for = from_seconds(measured_for);
  usage.gpu_time = from_seconds(sums.gpus_busy / known * gpus * measured_for);
  if (sums.seeing_gpu_users == 0) return;
  // A GPU is idle if it has had no process for four fifths of the time.
  const double mean_idle =
      idle / in_seconds(sums.gpu_users_seen_for) * static_cast<double>(sums.seeing_gpu_users);
  usage.idle_gpus = static_cast<std::int64_t>(mean_idle + 0.2);
}

Usage with_sums(Usage usage, const NodeSums& sums) {
  add_processor_time(usage, sums);
  add_memory(usage, sums);
  add_gpus(usage, sums);
  return usage;
}

template <class Number>
void add_known(std::optional<double>& sum, std::optional<Number> value) {
  if (value) sum = sum.value_or(0) + static_cast<double>(*value);
}

}  // namespace

JobMeter::JobMeter(Time started, const Strings& nodes) : started_(started) {
  nodes_.reserve(nodes.size());
  for (const auto& name : nodes) nodes_.push_back({name});
}

bool JobMeter::add(size_t node, const JobSample* sample, const JobSamples& round, Time now, Count gpus,
                   bool is_suspended) {
  // A node that reports again ends the round, whichever other nodes are silent.
  const bool reports_again = !reported_.empty() && reported_.at(node);
  if (reports_again) close_round(gpus);
  nodes_.at(node).add(sample, round, std::max(0ms, now - started_), is_suspended);
  reported_.resize(nodes_.size());
  reported_.at(node) = true;
  const bool is_last = ++reported_count_ == nodes_.size();
  if (is_last) close_round(gpus);
  return reports_again || is_last;
}

void JobMeter::close_round(Count gpus) {
  reported_.clear();
  reported_count_ = 0;
  const NodeMeter& latest = *std::ranges::max_element(nodes_, {}, &NodeMeter::last_at);
  const Duration at = latest.last_at;

  UseSeries::Point point;
  double gpus_busy = 0;
  double gpus_measured = 0;
  double gpus_idle = 0;
  for (const NodeMeter& node : nodes_) {
    if (!node.is_fresh(at)) continue;
    add_known(point[UseSeries::processors], node.processors_now);
    add_known(point[UseSeries::memory], node.memory_now);
    add_known(point[UseSeries::gpu_memory], node.gpus_now.memory_bytes);
    gpus_busy += node.gpus_now.busy;
    gpus_measured += static_cast<double>(node.gpus_now.measured);
    const double share = static_cast<double>(gpus) / static_cast<double>(nodes_.size());
    if (node.sees_gpu_users) gpus_idle += share - static_cast<double>(node.gpus_now.used);
  }
  const double gpus_known = gpus_measured + std::max(0.0, gpus_idle);
  if (gpus > 0 && gpus_known > 0.001) point[UseSeries::gpu_utilization] = gpus_busy / gpus_known;

  peak_memory_bytes_ = std::max(peak_memory_bytes_, static_cast<Count>(point[UseSeries::memory].value_or(0)));
  if (const auto bytes = point[UseSeries::gpu_memory])
    peak_gpu_memory_bytes_ = std::max(peak_gpu_memory_bytes_.value_or(0), static_cast<Count>(*bytes));
  const bool follows_last_round = latest.is_fresh(at + (at - last_round_at_));
  series_.add(follows_last_round ? last_round_at_ : at - latest.interval, at, point);
  last_round_at_ = at;
}

Usage JobMeter::usage_of_job(Usage usage) const {
  if (nodes_.size() == 1 && nodes_.front().peak_memory_with_cache_bytes) {
    const auto sampled = static_cast<std::int64_t>(*nodes_.front().peak_memory_with_cache_bytes);
    usage.peak_memory_with_cache_bytes = std::max(usage.peak_memory_with_cache_bytes.value_or(0), sampled);
  }
  NodeSums sums{.peak_memory_bytes = peak_memory_bytes_, .peak_gpu_memory_bytes = peak_gpu_memory_bytes_};
  for (const NodeMeter& node : nodes_) sums.add(node, usage.wall_time.value());
  // A job that does nothing anywhere has no node to blame.
  if (sums.idle > 0 && sums.idle < sums.count) usage.idle_nodes = sums.idle;
  return with_sums(usage, sums);
}

Usage JobMeter::usage_of_node(const NodeMeter& node, Usage share) {
  NodeSums sums;
  sums.add(node, share.wall_time.value());
  return with_sums(share, sums);
}

bool JobMeter::leaves_gpu_idle(size_t node, Count gpus) const {
  const NodeMeter& meter = nodes_.at(node);
  if (!meter.sees_gpu_users || meter.gpus_now.used >= gpus / nodes_.size()) return false;
  // The job's GPUs need not be spread evenly.
  Count used = 0;
  for (const NodeMeter& any : nodes_) used += any.gpus_now.used;
  return used < gpus;
}

}  // namespace besd
