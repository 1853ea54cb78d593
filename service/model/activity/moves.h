// What a client needs to choose among several services, and to move a waiting job from one to another.
#pragma once

#include "service/model/activity/activity.h"
#include "service/model/activity/scheduler_contact.h"
#include "service/model/placement/fit.h"

namespace besd {

constexpr size_t most_previewed_contents = 100;

// What would become of a job that the service would accept.
struct Preview {
  std::optional<Verdict> verdict;  // Absent if only the scheduler can judge, or if it does not answer.
  // The processors that are allocated or waited for, over those of the nodes that are up. It can pass 1.
  std::optional<double> load;
  std::optional<SchedulerContact> scheduler;
  Strings stored_contents;  // Of those that were asked about.
  Strings stored_data;      // The ids of those of the job's data sets that need not be sent.
  std::string why_never;
  Strings waits_for;      // What would keep the job waiting even where it fits: hold, begin or dependency.
  bool is_array = false;  // The verdict is then about the first element.
};

struct PreviewOptions {
  Strings contents;  // Digests, of which the client wants to know if they are stored.
  bool asks_scheduler = false;
  std::string key;  // The caller's job with this key is this very job, and so is not ahead of it.
};

struct Withdrawal {
  std::string moved_to;
  std::string successor;
  bool only_if_unconfirmed = false;
};

// The names that differ from site to site.
struct SiteNames {
  std::string partition;
  std::string project;
  std::string qos;
};

// In the settings of bes, in JSON and in SOAP.
constexpr std::array site_name_fields{std::pair{"partition", &SiteNames::partition},
                                      std::pair{"project", &SiteNames::project},
                                      std::pair{"qos", &SiteNames::qos}};

// Null if no field has that name.
inline std::string SiteNames::* site_name_called(std::string_view field) {
  for (const auto& [name, member] : site_name_fields) {
    if (name == field) return member;
  }
  return nullptr;
}

// A waiting job, in the form in which another service can be given it.
struct ExportedJob {
  std::string jsdl;
  std::string key;  // Both are as the job was submitted, and may be empty.
  std::string input_digest;
  Strings own_names;  // The fields of SiteNames that the job still sets itself.
  Strings data;       // The ids of its data sets.
  bool has_standard_input = false;
  bool takes_variables = false;  // From the shell that submits it.
  bool was_updated = false;
};

// The job failed, or all of the array's elements did, before a scheduler had given it an id.
inline bool was_refused(const Activity& job) {
  if (job.state != State::failed || job.started || !job.local_id.empty() || job.attempt() > 0) return false;
  return job.is_array() ? job.reason.code == reason::elements && job.elements.failed == job.elements.all
                        : job.reason.code == reason::start_failed;
}

}  // namespace besd
