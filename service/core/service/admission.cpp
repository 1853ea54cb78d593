#include "service/core/service/admission.h"

#include <algorithm>
#include <utility>

#include "common/accounts.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

[[noreturn]] void refuse_feature(const std::string& feature) {
  throw Refusal(Refusal::unsupported, feature, {feature});
}

void resolve_programs(JobSpec& spec, const ServiceSettings& settings) {
  if (spec.executable.empty() && !spec.application.empty()) {
    const auto found = std::ranges::find_if(settings.applications, [&](const Application& known) {
      return same_ignoring_case(known.name, spec.application) &&
             (spec.application_version.empty() || known.version == spec.application_version);
    });
    if (found == settings.applications.end()) {
      refuse_feature(fmt::format(
          "ApplicationName {}{}: this site has no such application; give an Executable",
          in_quotes(spec.application),
          spec.application_version.empty() ? "" : " version " + in_quotes(spec.application_version)));
    }
    spec.executable = found->executable;
    spec.arguments.insert(spec.arguments.begin(), found->arguments.begin(), found->arguments.end());
  }
  if (spec.parallel_variation.empty()) return;
  const std::string processes = std::to_string(spec.parallel_processes);
  const std::string threads = std::to_string(spec.needs.processors_per_task);
  for (const auto& word : settings.parallel_launcher) {
    const std::string with_processes = replace_all(word, "{processes}", processes);
    spec.parallel_launcher.push_back(replace_all(with_processes, "{threads}", threads));
  }
}

}  // namespace

std::string choose_account(const Caller& caller, const JobSpec& spec) {
  if (caller.accounts.empty())
    refuse(Refusal::not_authorized,
           "{} is not mapped to an account, so it cannot submit; use your own login, or ask the operator to "
           "map this one",
           caller.owner.name);
  if (!spec.user_name.empty() && !contains(caller.accounts, spec.user_name)) {
    refuse(Refusal::not_authorized, "the job asks for UserName {}, but {} may run only as: {}",
           in_quotes(spec.user_name), caller.owner.name, join(caller.accounts, ", "));
  }
  std::string account = spec.user_name.empty() ? caller.accounts.front() : spec.user_name;
  if (!spec.group_name.empty()) {
    const auto entry = find_account(account);
    if (!entry || group_name(entry->gid) != spec.group_name) {
      refuse_feature(
          fmt::format("GroupName {}: a job runs in its account's primary group", in_quotes(spec.group_name)));
    }
  }
  return account;
}

// `id=$(bes submit ...)` gives our id, and the scheduler may know another job by that number.
void refuse_if_meant_for_us(const StoreReader& store, const std::string& account, const std::string& id) {
  const auto ours = store.activity(parse_number<ActivityId>(id).value_or(0));
  if (!ours || ours->account != account || ours->has_ended() || ours->local_id == id) return;
  if (store.find({.local_ids = {id}}, 1).empty()) return;
  refuse_value(
      "--dependency",
      fmt::format("it takes Slurm's ids, and Slurm's job {0} has ended or is not yours. For your job with "
                  "the id {0} from bes, use --after {0}; for Slurm's, use --after {1}{0}",
                  id, local_id_prefix));
}

void require_known_dependencies(const ServiceParts& parts, const std::string& account, const JobSpec& spec) {
  Strings ids;
  for (const auto store = parts.store.read(); const std::string& id : spec.scheduler_dependencies) {
    const auto unfinished = store->find({.local_ids = {id}, .states = {State::pending, State::running}}, 1);
    if (unfinished.empty()) ids.push_back(id);
    const bool is_own = !unfinished.empty() && find_activity(*store, unfinished.front()).account == account;
    if (!is_own) refuse_if_meant_for_us(*store, account, id);
  }
  if (!ids.empty()) ids = parts.backend.unknown_to_scheduler(account, std::move(ids));
  if (ids.empty()) return;
  refuse_value(
      "--dependency",
      fmt::format(
          "Slurm knows no job {0}, and would not wait for it. For an id that bes gave, use --after {0}; "
          "for a job that Slurm has forgotten, use --after {1}{0}",
          printable(ids.front()), local_id_prefix));
}

void admit(const ServiceParts& parts, JobSpec& spec, bool is_known_to_fit) {
  resolve_programs(spec, parts.settings);
  parts.stager.admit(spec);
  if (!spec.has_program() || is_known_to_fit) return;
  parts.backend.admit(spec);
  const auto snapshot = parts.nodes.snapshot();
  if (const auto refusal = certain_refusal(spec, select_nodes(*snapshot, {}), *parts.backend.site_rules()))
    refuse_feature(*refusal);
}

}  // namespace besd
