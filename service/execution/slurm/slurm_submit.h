// The arguments of sbatch for a job. What the job asked in sbatch's own words is passed on in just those
// words, and is not asked a second time.
#pragma once

#include <fmt/format.h>

#include "service/execution/batch/driver.h"

namespace besd {

enum class ProjectUse { none, account, wckey };
template <>
inline constexpr auto names_of<ProjectUse> = std::to_array<std::string_view>({"none", "account", "wckey"});

// The command lacks its program and its environment.
SubmitCommand sbatch_for(const Job& job, const Placement& placement, const SchedulerConfig& config,
                         ProjectUse project_use);
// Whether the job's first project is what its own --account says.
bool names_project_in_option(const JobSpec& spec);

inline Count megabytes(Count bytes) { return (bytes + (1 << 20) - 1) >> 20; }
inline Count whole_minutes(Count seconds) { return (seconds + 59) / 60; }

template <class Value>
void add_option(Strings& options, std::string_view name, const Value& value) {
  options.push_back(fmt::format("--{}={}", name, value));
}

}  // namespace besd
