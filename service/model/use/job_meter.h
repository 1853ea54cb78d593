// What one job has used on all of its nodes. Nodes report at their own times, so the job's peak and its
// series are taken from the sum of the nodes' latest figures, once for each round of reports.
#pragma once

#include "service/model/activity/activity.h"
#include "service/model/use/node_meter.h"
#include "service/model/use/series.h"

namespace besd {

class JobMeter {
 public:
  JobMeter(Time started, const Strings& nodes);

  // `node` is a place in nodes(), and `gpus` is what the whole job has. True if this report ends a round.
  bool add(size_t node, const JobSample* sample, const JobSamples& round, Time now, Count gpus,
           bool is_suspended);

  // Each function adds what was measured to a Usage that has the wall time and what the job was given. Where
  // the job's back end has counted too, the figure that misses less stays.
  Usage usage_of_job(Usage usage) const;
  static Usage usage_of_node(const NodeMeter& node, Usage share);
  // Whether the node's last round showed one of the job's GPUs with no process.
  bool leaves_gpu_idle(size_t node, Count gpus) const;

  Time started() const { return started_; }
  bool has_samples() const { return last_round_at_ > 0ms || !reported_.empty(); }
  const std::vector<NodeMeter>& nodes() const { return nodes_; }
  const UseSeries& series() const { return series_; }

  // meter_format.cpp. Fields may be added, never renamed. Bytes that cannot be read give nothing.
  std::string encode() const;
  static std::optional<JobMeter> decode(std::string_view bytes);

 private:
  void close_round(Count gpus);

  Time started_;
  std::vector<NodeMeter> nodes_;
  std::vector<bool> reported_;  // By node, in this round. Empty between rounds.
  size_t reported_count_ = 0;
  Duration last_round_at_{};
  Count peak_memory_bytes_ = 0;
  MaybeCount peak_gpu_memory_bytes_;
  UseSeries series_;
};

}  // namespace besd
