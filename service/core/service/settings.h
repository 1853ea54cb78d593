// What a site says about jobs and answers. The settings do not change while the service runs.
#pragma once

#include "service/core/history/settings.h"
#include "service/core/notices/settings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

// What an ApplicationName stands for.
struct Application {
  std::string name;
  std::string version;
  std::string executable;
  Strings arguments;  // Before the job's own arguments.
};

enum class Listing { automatic, all, own };
template <>
inline constexpr auto names_of<Listing> = std::to_array<std::string_view>({"auto", "all", "own"});

struct ServiceSettings {
  std::string jobs_folder;
  std::vector<Application> applications;
  Strings parallel_launcher;  // With {processes} and {threads} in it.
  Listing listing = Listing::automatic;
  // Zero is for ever. If a site sets the first duration, the second is the same.
  Duration activities_kept_for{};                      // Ended jobs, with their files.
  Duration records_kept_for = std::chrono::days(400);  // Ended jobs that have no files.
  bool only_watches = false;
  bool has_launcher = false;
  // With no launcher, every job can read the service's keys, so most callers may submit only if this flag is
  // set.
  bool shares_account = false;
  std::int64_t await_seconds = 3600;
  std::int64_t cache_bytes = std::int64_t{4} << 30;  // Of each owner's inputs.
  double cache_days = 14;
  std::int64_t most_unfinished_per_owner = 100'000;
  std::int64_t most_description_bytes_per_owner = std::int64_t{1} << 30;
  std::int64_t most_stored_bytes_per_owner = std::int64_t{16} << 30;
  std::int64_t most_long_polls_per_caller = 1000;
  std::int64_t most_array_elements = 100'000;
  std::int64_t most_listed = 200'000;
  std::int64_t longest_wait_seconds = 300;
  std::int64_t largest_upload_bytes = std::int64_t{1} << 40;
  double most_token_days = 365;
  std::int64_t most_tokens_per_owner = 100;
  UseSettings use;
  HistorySettings history;
  NoticeSettings notices;
  IdleGpuSettings idle_gpus;
};

}  // namespace besd
