// Totals of what jobs were allocated and used in a period: the question, and the answer.
#pragma once

#include "common/figure.h"
#include "service/model/filter/filter.h"
#include "service/model/use/periods.h"
#include "service/model/use/run.h"

namespace besd {

enum class ReportKey { user, owner, project, partition, qos, gpu };
template <>
inline constexpr auto names_of<ReportKey> =
    std::to_array<std::string_view>({"user", "owner", "project", "partition", "qos", "gpu"});
using ReportKeys = std::vector<ReportKey>;

// With commas between them. Parsing throws a Refusal.
ReportKeys parse_report_keys(std::string_view text);
std::string names_of_keys(const ReportKeys& keys);
// Empty if the run has none. A job that went straight to the scheduler has no owner.
std::string key_of_run(ReportKey key, const Payer& payer, bool has_gpus);

struct ReportQuestion {
  ReportKeys by{ReportKey::user};
  std::optional<CalendarStep> per;
  Zone zone;
  std::optional<Time> since;
  std::optional<Time> until;
  Filter filter;

  // From the texts of a request, of which any may be empty. Throws a Refusal.
  struct Texts {
    std::string by, per, zone, since, until;
  };
  static ReportQuestion parse(const Texts& texts, Filter filter);
};

struct ReportRow {
  Strings keys;
  std::string period;  // Empty unless the report is for each day, week or month.
  Count jobs = 0;
  // Times are seconds, and memory is bytes times seconds. A measured figure says how much of what was
  // allocated the used and the unused figure cover.
  std::optional<double> processors_allocated;
  std::optional<double> processors_measured;
  std::optional<double> processors_used;
  std::optional<double> gpus_allocated;
  std::optional<double> gpus_measured;
  std::optional<double> gpus_used;
  std::optional<double> processors_unused;
  std::optional<double> gpus_unused;
  std::optional<double> memory_allocated;
  std::optional<double> memory_measured;
  std::optional<double> memory_used;
  std::optional<double> memory_unused;
  std::optional<double> capacity_share;
  std::optional<double> gpu_capacity_share;
  std::optional<double> median_wait;
  std::optional<double> p90_wait;
  MaybeCount jobs_with_unknown_gpus;

  std::string key() const { return join(keys, " / "); }
};

// A part of the period that was asked for, in which jobs may be missing.
struct Gap {
  Period period;
  std::string why;
};

struct UseReport {
  ReportKeys by;
  std::optional<CalendarStep> per;
  // It starts no earlier than anything is known, and ends no later than now.
  Period period;
  std::vector<ReportRow> rows;  // By their periods, and in each the most processor time first.
  ReportRow total;
  std::vector<Gap> gaps;
};

// clang-format off
inline constexpr std::tuple report_figures{
    Figure{&ReportRow::processors_allocated,   BESD_AS(processorSeconds)},
    Figure{&ReportRow::processors_measured,    BESD_AS(measuredProcessorSeconds)},
    Figure{&ReportRow::processors_used,        BESD_AS(usedProcessorSeconds)},
    Figure{&ReportRow::gpus_allocated,         BESD_AS(gpuSeconds)},
    Figure{&ReportRow::gpus_measured,          BESD_AS(measuredGpuSeconds)},
    Figure{&ReportRow::gpus_used,              BESD_AS(usedGpuSeconds)},
    Figure{&ReportRow::processors_unused,      BESD_AS(unusedProcessorSeconds)},
    Figure{&ReportRow::gpus_unused,            BESD_AS(unusedGpuSeconds)},
    Figure{&ReportRow::memory_allocated,       BESD_AS(memoryByteSeconds)},
    Figure{&ReportRow::memory_measured,        BESD_AS(measuredMemoryByteSeconds)},
    Figure{&ReportRow::memory_used,            BESD_AS(usedMemoryByteSeconds)},
    Figure{&ReportRow::memory_unused,          BESD_AS(unusedMemoryByteSeconds)},
    Figure{&ReportRow::capacity_share,         BESD_AS(capacityShare)},
    Figure{&ReportRow::gpu_capacity_share,     BESD_AS(gpuCapacityShare)},
    Figure{&ReportRow::median_wait,            BESD_AS(medianWaitSeconds)},
    Figure{&ReportRow::p90_wait,               BESD_AS(p90WaitSeconds)},
    Figure{&ReportRow::jobs_with_unknown_gpus, BESD_AS(jobsWithUnknownGpus)},
};
// clang-format on

static_assert(row_count(report_figures) + 3 == member_count<ReportRow>(),
              "give the new member of ReportRow a row in report_figures");

}  // namespace besd
