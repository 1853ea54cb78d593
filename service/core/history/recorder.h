// The thread "history", which alone writes the history file. Whatever goes wrong on that thread is logged,
// leaves a gap, and holds up nothing else.
#pragma once

#include "common/log.h"
#include "common/threads.h"
#include "service/core/history/frames.h"
#include "service/core/history/use_tracker.h"

namespace besd {

struct HistoryCutoffs {
  FrameCutoffs frames;
  std::optional<Time> meters;
};

class Recorder {
 public:
  // `knows_allocations` is false while the scheduler does not answer.
  Recorder(const HistorySettings& settings, const NodeCache& nodes, UseTracker& use,
           std::function<bool()> knows_allocations);

  const HistoryFile& file() const { return file_; }
  // Has the UseTracker follow the running jobs again. Call this before anything reports.
  void recover(const std::vector<std::shared_ptr<const Job>>& unfinished);
  void start();
  // Saves what is left.
  void stop();
  // From any thread. The removing is done later.
  void expire(const HistoryCutoffs& cutoffs);
  bool is_healthy() const { return is_healthy_; }

 private:
  void make_round();
  void save_meters(bool all_are_due);
  void remove_old();
  bool attempt(const char* what, const std::function<void()>& step);

  const HistorySettings& settings_;
  const NodeCache& nodes_;
  UseTracker& use_;
  const std::function<bool()> knows_allocations_;
  HistoryFile file_;
  FrameWriter frames_;
  ProblemLog problems_;
  std::atomic<bool> is_healthy_ = true;
  SteadyTime next_removal_ = SteadyTime::min();

  std::mutex mutex_;  // Guards cutoffs_.
  std::optional<HistoryCutoffs> cutoffs_;

  std::optional<Ticker> ticker_;
};

}  // namespace besd
