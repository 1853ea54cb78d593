#include "service/formats/sbatch/typed_request.h"

#include <algorithm>

#include "common/failure.h"
#include "service/formats/sbatch/sbatch_variables.h"
#include "service/model/activity/file_pattern.h"

namespace besd {

namespace {

constexpr size_t most_options = 1000;
constexpr std::string_view memory_options = "mem mem-per-cpu mem-per-gpu";
constexpr std::string_view always_allowed_options =
    "array chdir constraint cpus-per-task error exclusive gres hold input job-name mem nodes ntasks "
    "ntasks-per-node open-mode output partition qos requeue reservation time";
// These options have no say in where a job fits.
constexpr std::string_view options_beside_fit =
    "account acctg-freq begin comment cpu-freq deadline dependency export get-user-env gpu-bind gpu-freq "
    "ignore-pbs kill-on-invalid-dep licenses mail-type mail-user mem-bind nice no-kill no-requeue open-mode "
    "priority profile propagate qos requeue signal wait-all-nodes wckey";
constexpr std::string_view options_of_one_machine = "account export no-requeue open-mode requeue";

// An element of the job that stands for an option.
struct OwnElement {
  std::string_view option;
  std::string_view overrides;
  bool (*is_given)(const JobSpec&);
};

// clang-format off
constexpr auto own_elements = std::to_array<OwnElement>({
    {"array", "array", [](const JobSpec& job) { return !job.array.empty(); }},
    {"chdir", "chdir", [](const JobSpec& job) { return !job.working_directory.empty(); }},
    {"constraint", "constraint", [](const JobSpec& job) { return !job.needs.traits.empty(); }},
    {"exclusive", "exclusive", [](const JobSpec& job) { return job.needs.exclusive; }},
    {"gres", "gres gpus gpus-per-node gpus-per-socket gpus-per-task",
     [](const JobSpec& job) { return !job.needs.resources.empty(); }},
    {"hold", "", [](const JobSpec& job) { return job.starts_held; }},
    {"input", "input", [](const JobSpec& job) { return !job.input.empty(); }},
    {"job-name", "job-name", [](const JobSpec& job) { return !job.name.empty(); }},
    {"mem", memory_options, [](const JobSpec& job) { return job.needs.memory_on_one_node() > 0; }},
    {"nodelist", "nodelist nodefile exclude", [](const JobSpec& job) { return !job.needs.hosts.empty(); }},
    {"nodes", "nodes", [](const JobSpec& job) { return job.needs.nodes.has_value(); }},
    {"output", "output error", [](const JobSpec& job) { return !job.output.empty() || !job.error.empty(); }},
    {"partition", "partition", [](const JobSpec& job) { return !job.needs.partition.empty(); }},
    {"requeue", "no-requeue", [](const JobSpec& job) { return job.requeue; }},
    {"time", "time", [](const JobSpec& job) { return job.wall_seconds.has_value(); }},
});
// clang-format on

// Null if the option can be honoured.
const char* objection_to(std::string_view name) {
  if (is_among(name, "uid gid")) return "it would change who the job runs as";
  if (name == "wait") return "take it out, and use bes run to wait for the job";
  if (name == "test-only") return "take it out, and use bes fit to ask where the job would run";
  if (name == "wrap") return "the job has a program already; give bes itself --wrap in place of a script";
  if (name == "export-file") return "take it out, and name the variables with --env";
  if (may_stand_for(name, "external"))
    return "sbatch would then run no script; use sbatch itself for such an allocation";
  if (is_among(name, "help usage version")) return "sbatch would then submit nothing; take it out";
  return nullptr;
}

Origin origin_of(const SbatchOption& option) {
  const std::string name = "--" + printable(option.name.substr(0, 100));
  if (option.line == 0) return {0, name};
  return {0, fmt::format("#SBATCH {} (line {} of the script)", name, option.line)};
}

bool is_permitted(const SbatchOption& option, const OptionRules& rules, Findings& findings) {
  const bool is_allowed = !rules.allowed || contains(*rules.allowed, option.name) ||
                          is_among(option.name, always_allowed_options);
  const char* objection = objection_to(option.name);
  const auto is_meant = [&](const std::string& refused) { return may_stand_for(option.name, refused); };
  if (std::ranges::any_of(rules.refused, is_meant))
    objection = "this site does not allow it (jobs.refused_options)";
  if (objection == nullptr && !is_allowed) objection = "this site does not allow it (jobs.allowed_options)";
  if (objection != nullptr) findings.add(Finding::unsupported, origin_of(option), objection);
  return objection == nullptr;
}

// A job's own element would otherwise be a way round the site's refusal of the matching option. Any job has a
// name, a folder and streams.
void check_own_elements(const JobSpec& spec, const OptionRules& rules, Findings& findings) {
  for (const OwnElement& own : own_elements) {
    if (own.is_given(spec) && !is_among(own.option, "chdir input job-name output"))
      is_permitted({std::string(own.option)}, {.refused = rules.refused}, findings);
  }
}

bool is_overridden(const SbatchOption& option, const JobSpec& spec) {
  return std::ranges::any_of(own_elements, [&](const OwnElement& own) {
    return own.is_given(spec) && is_among(option.name, own.overrides);
  });
}

// One list for each component of a heterogeneous job, and so usually one list.
using Components = std::vector<SbatchOptions>;

void add_to_components(Components& components, SbatchOptions options) {
  size_t place = 0;
  for (SbatchOption& option : options) {
    if (option.name != component_separator) {
      components[place].push_back(std::move(option));
    } else if (++place == components.size()) {
      components.emplace_back();
    }
  }
}

Components all_options(const JobSpec& spec, const OptionRules& rules, Findings& findings) {
  Directives directives = directives_in(spec.script);
  const auto at_line = [](long line) { return Origin{0, fmt::format("line {} of the script", line)}; };
  for (const auto& [line, why] : directives.problems) findings.add(Finding::invalid, at_line(line), why);
  for (const auto& [line, why] : directives.unread) findings.add(Finding::ignored, at_line(line), why);
  SbatchOptions beside;
  for (size_t i = 0; i < spec.scheduler_options.size(); ++i) {
    try {
      std::ranges::move(parse_scheduler_option(spec.scheduler_options[i]), std::back_inserter(beside));
    } catch (const std::runtime_error& error) {
      findings.add_about(fmt::format("scheduler_options.{}", i), Finding::invalid, error.what());
    }
  }
  Components components(1);
  if (directives.options.size() + beside.size() > most_options) {
    findings.add_about("job", Finding::invalid,
                       fmt::format("it has more than {} options for sbatch", most_options));
    return components;
  }
  for (SbatchOptions* options : {&directives.options, &beside}) {
    std::erase_if(*options,
                  [&](const SbatchOption& option) { return !is_permitted(option, rules, findings); });
    add_to_components(components, std::move(*options));
  }
  return components;
}

void drop_overridden(SbatchOptions& options, const JobSpec& spec, Findings& findings) {
  SbatchOptions kept;
  for (SbatchOption& option : options) {
    const bool is_directive = option.line > 0;
    if (is_overridden(option, spec)) {
      if (!is_directive)
        findings.add(Finding::ignored, origin_of(option), "another of the job's options overrides it");
      continue;
    }
    // sbatch takes only one way of asking for memory.
    if (!is_directive && is_among(option.name, memory_options)) drop_options(kept, memory_options);
    kept.push_back(std::move(option));
  }
  options = std::move(kept);
}

// False if the option is not one that besd carries out itself.
bool take_into(JobSpec& spec, const SbatchOption& option) {
  static const std::map<std::string_view, std::string JobSpec::*> texts{
      {"job-name", &JobSpec::name},       {"chdir", &JobSpec::working_directory},
      {"input", &JobSpec::input_pattern}, {"output", &JobSpec::output_pattern},
      {"error", &JobSpec::error_pattern}, {"array", &JobSpec::array}};
  const std::string value = option.value.value_or("");
  if (const auto text = texts.find(option.name); text != texts.end()) {
    const bool is_no_file = is_among(option.name, "input output error") && same_ignoring_case(value, "none");
    spec.*text->second = is_no_file ? "/dev/null" : value;
  } else if (option.name == "hold") {
    spec.starts_held = true;
  } else {
    // These three only shape what sbatch itself prints.
    return is_among(option.name, "parsable quiet verbose");
  }
  return true;
}

// "afterok:17:18_2,after:19+5?singleton" has 17, 18_2 and 19.
Strings ids_in_dependency(std::string_view dependency) {
  Strings ids;
  for (const auto word : words(dependency, ":,?")) {
    const std::string id = replace_all(split(word, "+").front(), "_*", "");
    if (parse_number<Count>(split(id, "_").front()) > 0U) ids.push_back(id);
  }
  return ids;
}

void read_general_options(const SbatchOptions& options, JobSpec& spec) {
  const std::string account = last_value(options, "account").value_or("");
  if (spec.projects.empty() && !account.empty()) spec.projects = {account};
  spec.appends_output = lower(last_value(options, "open-mode").value_or("")).starts_with('a');
  // A script is requeued as under sbatch. A command runs at most once, unless it asks otherwise.
  spec.scheduler_may_requeue = !spec.script.empty();
  for (const SbatchOption& option : options) {
    if (spec.script.empty() && is_among(option.name, "requeue no-requeue"))
      spec.requeue = option.name == "requeue";
  }
}

void read_links_to_others(const SbatchOptions& component, JobSpec& spec) {
  const std::string dependency = last_value(component, "dependency").value_or("");
  if (contains(lower(dependency), "singleton")) spec.waits_for_namesakes = true;
  std::ranges::move(ids_in_dependency(dependency), std::back_inserter(spec.scheduler_dependencies));
  // The job goes to the service's own cluster in any case, and sbatch could not find that without slurmdbd.
  const std::string clusters = lower(last_value(component, "clusters").value_or("all"));
  if (clusters == "all") return;
  for (const auto name : words(clusters, ", ")) spec.clusters.emplace_back(name);
}

void keep_for_slurm(Components components, const SbatchOptions& unread, JobSpec& spec) {
  SbatchOptions& first = components.front();
  spec.quality_of_service = last_value(first, "qos").value_or("");
  const auto is_beside_fit = [](const SbatchOption& option) {
    return is_among(option.name, options_beside_fit) || option.name == "clusters";
  };
  spec.options_are_typed = components.size() == 1 && std::ranges::all_of(unread, is_beside_fit);
  for (SbatchOptions& component : components) {
    read_links_to_others(component, spec);
    drop_options(component, "clusters");
    if (&component != &first) spec.scheduler_options.emplace_back(":");
    for (const SbatchOption& option : component) spec.scheduler_options.push_back(option.text());
  }
}

void name_what_needs_slurm(const Components& components, const SbatchOptions& unread, Findings& findings) {
  constexpr const char* why = "this service runs jobs on one machine, without Slurm";
  if (components.size() > 1) findings.add(Finding::unsupported, {0, "#SBATCH hetjob"}, why);
  for (const SbatchOption& option : unread) {
    if (!is_among(option.name, options_of_one_machine))
      findings.add(Finding::ignored, {0, printable(option.text().substr(0, 200))}, why);
  }
}

// A script that was saved on Windows would not even find its interpreter.
void clean_script(std::string& script) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (script.starts_with(byte_order_mark)) script.erase(0, byte_order_mark.size());
  script = replace_all(script, "\r\n", "\n");
  if (!contains(script, "\n")) script = replace_all(script, "\r", "\n");
}

void add_defaults(JobSpec& spec) {
  const bool is_here = !spec.submit_directory.empty();
  if (is_here) spec.working_directory = joined_folder(spec.submit_directory, spec.working_directory);
  if (!spec.script.empty()) {
    if (!is_here) spec.login = true;
    if (spec.name.empty()) spec.name = spec.script_name;
  }
  const bool has_own_files = !spec.script.empty() || !spec.error_pattern.empty();
  if (has_own_files && spec.output_pattern.empty() && spec.output.empty() && spec.error.empty())
    spec.output_pattern = default_output_pattern(/*is_array=*/!spec.array.empty());
}

JobSpec changed_parts(const JobChanges& changes) {
  JobSpec changed;
  changed.change(changes);
  return changed;
}

}  // namespace

RequestForm settle_options(JobSpec& spec, const OptionRules& rules, Findings& findings) {
  clean_script(spec.script);
  check_own_elements(spec, rules, findings);
  Components components = all_options(spec, rules, findings);
  spec.scheduler_options.clear();
  SbatchOptions& first = components.front();
  drop_overridden(first, spec, findings);
  RequestForm form = options_for_size(first, spec);
  form.is_heterogeneous = components.size() > 1;
  fit_tasks_to_processors(first, spec, findings);
  for (SbatchOption& option : std::exchange(first, {})) {
    if (option.name == "array") findings.note_origin("array", origin_of(option));
    // Elsewhere Slurm's ids need this prefix, so people type it here too.
    if (option.name == "dependency" && option.value)
      option.value = replace_all(*option.value, local_id_prefix, "");
    if (!take_into(spec, option)) first.push_back(option);
  }
  read_general_options(first, spec);
  settle_exports(exports_in(first), spec, rules.has_slurm, findings);
  const SbatchOptions unread = read_resource_options(first, spec, rules.has_slurm);
  add_counts(form, first, spec);
  if (rules.has_slurm) {
    keep_for_slurm(std::move(components), unread, spec);
  } else {
    name_what_needs_slurm(components, unread, findings);
  }
  add_defaults(spec);
  return form;
}

void settle_needs(JobSpec& spec, Findings& findings) {
  Components components = all_options(spec, {}, findings);
  SbatchOptions& options = components.front();
  if (std::ranges::any_of(options, [&](const SbatchOption& option) { return is_overridden(option, spec); }))
    findings.add_about("needs", Finding::invalid, "it asks for the same thing in two ways");
  fit_tasks_to_processors(options, spec, findings);
  SbatchOptions unread = read_resource_options(options, spec, /*has_slurm=*/true);
  if (spec.wall_seconds) unread.push_back({"time"});
  if (components.size() > 1) unread.push_back({component_separator});
  for (const SbatchOption& option : unread)
    findings.add(Finding::unsupported, origin_of(option),
                 "only the scheduler can say where a job fits with it");
}

void change_request(JobSpec& spec, const JobChanges& changes) {
  spec.change(changes);
  const JobSpec changed = changed_parts(changes);
  const auto is_replaced = [&](const std::string& word) {
    return is_overridden({word.substr(2, word.find('=') - 2)}, changed);
  };
  Strings& words = spec.scheduler_options;
  const auto end_of_first = std::ranges::find(words, ":");
  words.erase(std::remove_if(words.begin(), end_of_first, is_replaced), end_of_first);
}

Strings what_it_waits_for(const JobSpec& spec) {
  const auto has_option = [&](std::string_view start) {
    return std::ranges::any_of(spec.scheduler_options,
                               [&](const std::string& option) { return option.starts_with(start); });
  };
  Strings causes;
  if (spec.starts_held) causes.emplace_back("hold");
  if (has_option("--begin=")) causes.emplace_back("begin");
  if (has_option("--dependency=") || !spec.dependencies.empty()) causes.emplace_back("dependency");
  return causes;
}

void check_changes(const JobChanges& changes, const OptionRules& rules, Findings& findings) {
  check_own_elements(changed_parts(changes), rules, findings);
}

bool element_overrides(std::string_view own, std::string_view option) {
  const auto* const found = std::ranges::find(own_elements, own, &OwnElement::option);
  return found != own_elements.end() && is_among(option, found->overrides);
}

}  // namespace besd
