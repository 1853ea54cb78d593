// Totals of what jobs were allocated and used in a period. A run that crosses an end of the period counts in
// proportion to the run's time inside the period.
#pragma once

#include "common/figure.h"
#include "service/model/activity/activity.h"

namespace besd {

enum class ReportKey { user, owner, project };
template <>
inline constexpr auto names_of<ReportKey> = std::to_array<std::string_view>({"user", "owner", "project"});

struct Payer {
  std::string account;
  std::string owner_key;
  std::string project;

  // Empty for a job with no project, or for a job that went straight to the scheduler and so has no owner.
  std::string key(ReportKey by) const;
};

// A time used, and for how long each processor or GPU was measured to find that time.
struct MeasuredTime {
  Duration used{};
  Duration measured_for{};
};

// One stay of a job on its nodes.
struct Run {
  Time started;
  Time ended;
  std::int64_t processors = 0;
  std::int64_t gpus = 0;
  Duration allocated_time{};
  std::optional<MeasuredTime> processor_use;
  std::optional<MeasuredTime> gpu_use;
};

struct ReportRow {
  std::string key;
  Count jobs = 0;
  // All figures are seconds. The measured figures say how much of the allocated time the used figures cover.
  std::optional<double> processors_allocated;
  std::optional<double> processors_measured;
  std::optional<double> processors_used;
  std::optional<double> gpus_allocated;
  std::optional<double> gpus_measured;
  std::optional<double> gpus_used;

  void add(const Run& run, Time since, Time until);
};

struct ReportQuestion {
  ReportKey by = ReportKey::user;
  std::optional<Time> since;
  std::optional<Time> until;

  // From the texts of a request, of which any may be empty. Throws a Refusal.
  static ReportQuestion parse(std::string_view by, std::string_view since, std::string_view until);
};

struct UseReport {
  ReportKey by = ReportKey::user;
  // The period that the rows cover. The period starts no earlier than totals are kept, and ends no later than
  // now.
  Time since;
  Time until;
  std::vector<ReportRow> rows;  // The most processor time first.
};

// clang-format off
inline constexpr std::tuple report_figures{
    Figure{&ReportRow::processors_allocated, BESD_AS(processorSeconds)},
    Figure{&ReportRow::processors_measured,  BESD_AS(measuredProcessorSeconds)},
    Figure{&ReportRow::processors_used,      BESD_AS(usedProcessorSeconds)},
    Figure{&ReportRow::gpus_allocated,       BESD_AS(gpuSeconds)},
    Figure{&ReportRow::gpus_measured,        BESD_AS(measuredGpuSeconds)},
    Figure{&ReportRow::gpus_used,            BESD_AS(usedGpuSeconds)},
};
// clang-format on

static_assert(row_count(report_figures) + 2 == member_count<ReportRow>(),
              "give the new member of ReportRow a row in report_figures");

}  // namespace besd
