#include "client/site_names.h"

#include <fmt/format.h>

#include "client/output.h"

namespace besd {

namespace {

struct SiteName {
  const char* setting;
  std::string SiteNames::* name;
  std::string JobOptions::* option;
  const char* in_sbatch;
};

constexpr std::array site_name_options{
    SiteName{"partition", &SiteNames::partition, &JobOptions::partition, "partition"},
    SiteName{"project", &SiteNames::project, &JobOptions::project, "account"},
    SiteName{"qos", &SiteNames::qos, &JobOptions::qos, "qos"}};

bool is_left_to_profile(const JobOptions& job, const SiteName& site) {
  return (job.*site.option).empty() && !last_value(sbatch_options_of(job), site.in_sbatch);
}

}  // namespace

SbatchOptions sbatch_options_of(const JobOptions& job) {
  SbatchOptions options;
  for (const auto& text : job.sbatch_options)
    std::ranges::move(parse_scheduler_option(text), std::back_inserter(options));
  return options;
}

JobOptions with_site_names(JobOptions job, const SiteNames& names, bool is_for_besd) {
  const bool names_own_project = !job.project.empty();
  for (const SiteName& site : site_name_options) {
    if (is_left_to_profile(job, site)) job.*site.option = names.*site.name;
  }
  // A project alone reaches Slurm only where the site says so, and would leave a script's account in force.
  if (is_for_besd && !names_own_project && !job.project.empty())
    job.sbatch_options.push_back("--account=" + job.project);
  return job;
}

void say_overridden_directives(const JobOptions& job, const SiteNames& names) {
  for (const SiteName& site : site_name_options) {
    const std::string& name = names.*site.name;
    if (name.empty() || !is_left_to_profile(job, site)) continue;
    const auto directive = last_value(directives_in(job.script).options, site.in_sbatch);
    if (directive && *directive != name)
      say(fmt::format("the profile's {} {} takes the place of the script's {}", site.setting, in_quotes(name),
                      in_quotes(*directive)));
  }
}

}  // namespace besd
