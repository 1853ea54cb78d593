#include "client/caller.h"

#include <sys/stat.h>

#include "client/output.h"
#include "common/failure.h"
#include "common/process.h"
#include "service/formats/jsdl/caller_element.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/sbatch/sbatch_variables.h"
#include "service/formats/sbatch/typed_request.h"

namespace besd {

namespace {

// A value in SBATCH_EXPORT becomes a variable, since the option is stored with the job and the variables are
// not.
void hide_exported_values(Variables& variables) {
  const auto list = variables.find("SBATCH_EXPORT");
  if (list == variables.end()) return;
  Exports exports = exports_in({{"export", list->second}});
  if (exports.assigned.empty()) return;
  if (exports.takes_all) exports.names.insert(exports.names.begin(), "ALL");
  for (const auto& [name, value] : exports.assigned) {
    exports.names.push_back(name);
    variables[name] = value;
  }
  list->second = join(exports.names, ",");
}

// A name that XML cannot carry is one that no shell makes.
Variables own_variables() {
  Variables variables;
  for (const auto& variable : current_environment()) {
    const size_t equals = variable.find('=');
    const std::string name = variable.substr(0, equals);
    if (equals != std::string::npos && equals > 0 && is_plain_name(name))
      variables.emplace(name, variable.substr(equals + 1));
  }
  hide_exported_values(variables);
  return variables;
}

bool is_overridden_by_flag(const SbatchOption& option, const JobOptions& job) {
  return std::ranges::any_of(job_options(), [&](const JobOption& flag) {
    return flag.is_given_in(job) && !flag.has(JobOption::is_passed_on) &&
           element_overrides(flag.sbatch, option.name);
  });
}

// They come before the command line's options, which therefore win.
void add_sbatch_variables(JobOptions& job, const Variables& variables) {
  Strings options;
  for (const auto& [name, value] : variables) {
    const auto option = option_of_variable(name, value);
    if (option && !is_overridden_by_flag(*option, job)) options.push_back(option->text());
    if (name.starts_with("SBATCH_") && !is_read_by_sbatch(name))
      say(fmt::format("ignored ${}, which stands for no option that bes knows", name));
  }
  job.sbatch_options.insert(job.sbatch_options.begin(), options.begin(), options.end());
}

// The document names these variables, so that a rerun cannot go without them.
void add_exported_names(JobOptions& job, const Variables& variables) {
  for (const auto& name : exports_of({.script = job.script, .scheduler_options = job.sbatch_options}).names) {
    if (variables.contains(name)) job.variables.push_back(name);
  }
}

// An entry that is likely to stay, and that a job is unlikely to make.
std::string lasting_entry_of(const Path& folder, const Path& script) {
  if (script.parent_path() == folder && is_plain_name(script.filename().native())) return script.filename();
  std::error_code unreadable;
  for (const auto& entry : std::filesystem::directory_iterator(folder, unreadable)) {
    std::string name = entry.path().filename();
    const bool is_telling = !name.starts_with('.') && !name.starts_with("slurm-") && is_plain_name(name);
    if (is_telling && entry.exists(unreadable)) return name;
  }
  return "";
}

CallerProcess own_process(const JobSpec& job) {
  CallerProcess process{.umask = umask(0)};
  umask(*process.umask);
  for (const auto& [name, resource] : limit_resources()) {
    rlimit limit{};
    checked(getrlimit(resource, &limit), "cannot read the limit", name);
    process.limits[name] = limit.rlim_cur;
  }
  struct stat folder{};
  checked(stat(job.submit_directory.c_str(), &folder), "cannot find the job's folder", job.submit_directory);
  process.folder_inode = folder.st_ino;
  process.folder_entry = lasting_entry_of(job.submit_directory, job.script_path);
  return process;
}

}  // namespace

void add_callers_options(SubmitOptions& options, bool is_on_cluster) {
  JobOptions& job = options.job;
  const bool moves_files =
      !options.inputs.empty() || !options.data.empty() || !options.outputs.empty() || !job.handovers.empty();
  if (is_on_cluster && !moves_files && !options.wants_new_folder) job.here = std::filesystem::current_path();
  const Variables variables = own_variables();
  add_sbatch_variables(job, variables);
  if (job.here.empty()) add_exported_names(job, variables);
}

std::string caller_for(const std::string& job, bool may_run_here) {
  const XmlDocument document(job);
  const JobSpec spec = read_one_job(document.root()).spec;
  const bool is_here = !spec.submit_directory.empty();
  if (is_here && !may_run_here) {
    fail(
        "the job runs in {} with the variables of a shell on the cluster, which are not kept; give this "
        "command there, or add --here or --fresh",
        spec.submit_directory);
  }
  CallerFacts caller{own_variables()};
  if (is_here) caller.process = own_process(spec);
  for (const auto& name : spec.caller_variables) {
    if (!caller.variables.contains(name) && !spec.environment.contains(name))
      fail(
          "the job takes the variable {0} from this shell, which has not exported it; export it, or give "
          "--env {0}=VALUE",
          name);
  }
  const Exports exports = exports_of(spec);
  if (is_here && exports.takes_all) return caller_element(caller);
  std::erase_if(caller.variables, [&](const auto& variable) {
    return !contains(spec.caller_variables, variable.first) &&
           !(is_here && contains(exports.names, variable.first));
  });
  return is_here || !caller.variables.empty() ? caller_element(caller) : "";
}

}  // namespace besd
