#include "service/model/activity/batch_script.h"

#include <algorithm>

#include "common/failure.h"
#include "service/model/activity/sbatch_options.h"

namespace besd {

namespace {

constexpr size_t most_options = 1000;

bool is_among(std::string_view name, std::string_view list) {
  return std::ranges::count(words(list), name) > 0;
}

// Null if the option can be honoured.
const char* objection_to(std::string_view name) {
  if (is_among(name, "uid gid")) return "it would change who the job runs as";
  if (name == "comment") return "the service finds its jobs again by their comments";
  if (is_among(name, "clusters hetjob")) return "the service could not follow such a job";
  if (is_among(name, "wrap wait test-only help usage version export-file"))
    return "it would change what sbatch does, and the service could not follow the job";
  return nullptr;
}

constexpr std::string_view memory_options = "mem mem-per-cpu mem-per-gpu";
constexpr std::string_view task_options = "ntasks ntasks-per-node cpus-per-task";
constexpr std::string_view own_options =
    "array chdir constraint cpus-per-task error exclusive gres hold input job-name mem nodes ntasks "
    "ntasks-per-node "
    "open-mode output partition qos requeue reservation time";

bool is_overridden(const SbatchOption& option, const JobSpec& spec) {
  const Requirements& needs = spec.needs;
  const bool is_directive = option.line > 0;
  const std::array<std::pair<std::string_view, bool>, 14> given{{
      {task_options, is_directive && (needs.processors || needs.processors_per_node)},
      {"nodes", needs.nodes.has_value()},
      {memory_options, needs.memory_on_one_node() > 0},
      {"gres gpus gpus-per-node gpus-per-socket gpus-per-task", !needs.resources.empty()},
      {"nodelist nodefile exclude", !needs.hosts.empty()},
      {"constraint", !needs.traits.empty()},
      {"partition", !needs.partition.empty()},
      {"time", spec.wall_seconds.has_value()},
      {"job-name", !spec.name.empty()},
      {"chdir", !spec.working_directory.empty()},
      {"input", !spec.input.empty()},
      {"output error", !spec.output.empty() || !spec.error.empty()},
      {"array", !spec.array.empty()},
      {"no-requeue", spec.requeue},
  }};
  return std::ranges::any_of(given,
                             [&](const auto& row) { return row.second && is_among(option.name, row.first); });
}

bool replaces(const SbatchOption& later, const SbatchOption& earlier) {
  for (const std::string_view family : {memory_options, std::string_view("requeue no-requeue")}) {
    if (is_among(later.name, family) && is_among(earlier.name, family)) return true;
  }
  return later.name == earlier.name;
}

Origin origin_of(const SbatchOption& option) {
  const std::string name =
      option.name == "hetjob" ? option.name : "--" + printable(option.name.substr(0, 100));
  if (option.line == 0) return {0, name};
  return {0, fmt::format("#SBATCH {} (line {} of the script)", name, option.line)};
}

bool is_permitted(const SbatchOption& option, const OptionRules& rules, Findings& findings) {
  const bool is_allowed =
      !rules.allowed || contains(*rules.allowed, option.name) || is_among(option.name, own_options);
  const char* objection = objection_to(option.name);
  if (contains(rules.refused, option.name)) objection = "this site does not allow it (jobs.refused_options)";
  if (objection == nullptr && !is_allowed) objection = "this site does not allow it (jobs.allowed_options)";
  if (objection != nullptr) findings.add(Finding::unsupported, origin_of(option), objection);
  return objection == nullptr;
}

// A job's own element would otherwise be a way round the site's refusal of the matching option.
void check_own_elements(const JobSpec& spec, const OptionRules& rules, Findings& findings) {
  const Requirements& needs = spec.needs;
  const std::array<std::pair<std::string_view, bool>, 11> used{{
      {"array", !spec.array.empty()},
      {"constraint", !needs.traits.empty()},
      {"exclusive", needs.exclusive},
      {"gres", !needs.resources.empty()},
      {"hold", spec.starts_held},
      {"mem", needs.memory_on_one_node() > 0},
      {"nodelist", !needs.hosts.empty()},
      {"nodes", needs.nodes.has_value()},
      {"partition", !needs.partition.empty()},
      {"requeue", spec.requeue},
      {"time", spec.wall_seconds.has_value()},
  }};
  for (const auto& [name, is_used] : used) {
    if (is_used) is_permitted({std::string(name)}, {.refused = rules.refused}, findings);
  }
}

// False if the option is left to the scheduler.
bool take_into(JobSpec& spec, const SbatchOption& option) {
  static const std::map<std::string_view, std::string JobSpec::*> texts{
      {"job-name", &JobSpec::name},       {"chdir", &JobSpec::working_directory},
      {"input", &JobSpec::input},         {"output", &JobSpec::output_pattern},
      {"error", &JobSpec::error_pattern}, {"array", &JobSpec::array}};
  if (const auto text = texts.find(option.name); text != texts.end()) {
    spec.*text->second = option.value.value_or("");
  } else if (option.name == "requeue") {
    spec.requeue = true;
  } else if (option.name == "hold") {
    spec.starts_held = true;
  } else if (option.name == "open-mode") {
    spec.appends_output = lower(option.value.value_or("")).starts_with('a');
  } else {
    // These three only shape what sbatch itself prints.
    return is_among(option.name, "parsable quiet verbose");
  }
  return true;
}

SbatchOptions all_options(const JobSpec& spec, Findings& findings) {
  Directives directives = directives_in(spec.script);
  const auto at_line = [](long line) { return Origin{0, fmt::format("line {} of the script", line)}; };
  for (const auto& [line, why] : directives.problems) findings.add(Finding::invalid, at_line(line), why);
  for (const auto& [line, why] : directives.unread) findings.add(Finding::ignored, at_line(line), why);
  SbatchOptions options = std::move(directives.options);
  for (size_t i = 0; i < spec.scheduler_options.size(); ++i) {
    try {
      std::ranges::move(parse_scheduler_option(spec.scheduler_options[i]), std::back_inserter(options));
    } catch (const std::runtime_error& error) {
      findings.add_about(fmt::format("scheduler_options.{}", i), Finding::invalid, error.what());
    }
  }
  if (options.size() <= most_options) return options;
  findings.add_about("job", Finding::invalid,
                     fmt::format("it has more than {} options for sbatch", most_options));
  return {};
}

// A number of processors in all, beside tasks, says how large each task is or how many tasks there are.
void complete_tasks(JobSpec& spec, Findings& findings) {
  Strings& options = spec.scheduler_options;
  const auto tasks = parse_number<Count>(value_of_option(options, "ntasks").value_or(""));
  const auto each = parse_number<Count>(value_of_option(options, "cpus-per-task").value_or(""));
  if (!spec.needs.processors || (tasks.value_or(0) == 0 && each.value_or(0) == 0)) return;
  const Count all = *spec.needs.processors;
  const Count task_count = tasks ? *tasks : all / each.value_or(1);
  const Count task_size = each ? *each : all / task_count;
  if (task_count * task_size != all) {
    findings.add_about("needs", Finding::invalid,
                       fmt::format("{} processors do not make whole tasks of that number and size", all));
  }
  if (!tasks) options.push_back(fmt::format("--ntasks={}", task_count));
  if (!each) options.push_back(fmt::format("--cpus-per-task={}", task_size));
}

// A script that was saved on Windows would not even find its interpreter.
void clean_script(std::string& script) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (script.starts_with(byte_order_mark)) script.erase(0, byte_order_mark.size());
  script = replace_all(script, "\r\n", "\n");
  if (!contains(script, "\n")) script = replace_all(script, "\r", "\n");
}

}  // namespace

void settle_options(JobSpec& spec, const OptionRules& rules, Findings& findings) {
  clean_script(spec.script);
  check_own_elements(spec, rules, findings);
  SbatchOptions kept;
  for (SbatchOption& option : all_options(spec, findings)) {
    if (!is_permitted(option, rules, findings) || is_overridden(option, spec)) continue;
    std::erase_if(kept, [&](const SbatchOption& earlier) { return replaces(option, earlier); });
    kept.push_back(std::move(option));
  }
  spec.scheduler_options.clear();
  for (const SbatchOption& option : kept) {
    if (option.name == "array") findings.note_origin("array", origin_of(option));
    if (!take_into(spec, option)) spec.scheduler_options.push_back(option.text());
  }
  complete_tasks(spec, findings);

  if (!spec.script.empty()) {
    spec.login = true;
    if (spec.name.empty()) spec.name = spec.script_name;
  }
  const bool has_own_files = !spec.script.empty() || !spec.error_pattern.empty();
  if (has_own_files && spec.output_pattern.empty() && spec.output.empty() && spec.error.empty())
    spec.output_pattern = spec.array.empty() ? "slurm-%j.out" : "slurm-%A_%a.out";
}

std::string expand_file_pattern(std::string_view pattern,
                                const std::function<std::string(std::string_view)>& literal,
                                const std::function<std::optional<std::string>(char, int)>& field) {
  // A backslash anywhere turns the fields off.
  if (contains(pattern, "\\")) return literal(replace_all(pattern, "\\", ""));
  std::string name;
  while (contains(pattern, "%")) {
    name += literal(pattern.substr(0, pattern.find('%')));
    pattern.remove_prefix(pattern.find('%'));
    const size_t letter = pattern.find_first_not_of("0123456789", 1);
    if (letter == std::string_view::npos) break;
    const int width = std::min(parse_number<int>(pattern.substr(1, letter - 1)).value_or(0), 10);
    const auto value = pattern[letter] == '%' ? literal("%") : field(pattern[letter], width);
    name += value.value_or(literal(pattern.substr(0, letter + 1)));
    pattern.remove_prefix(letter + 1);
  }
  return name + literal(pattern);
}

std::optional<std::string> fixed_file_field(char letter, int width, const std::string& account,
                                            const std::string& name) {
  if (letter == 'u') return account;
  if (letter == 'x') return name;
  if (letter == 's') return "batch";
  if (letter == 'a') return "4294967294";  // Slurm's number for "none".
  if (letter == 'n' || letter == 't') return std::string(std::max(width, 1), '0');
  return std::nullopt;
}

bool asks_for_signals(const JobSpec& spec) {
  return value_of_option(spec.scheduler_options, "signal").has_value();
}

// A profile may change the folder and replace the path, so the job gets its folder back, and the old path is
// appended to the new.
Strings login_command() {
  return {
      "/bin/sh", "-c",
      R"sh(SHELL=$(getent passwd "$(id -u)" | cut -d: -f7); )sh"
      R"sh(case $SHELL in */bash|*/zsh|*/ksh) ;; *) SHELL=$(command -v bash || echo /bin/sh) ;; esac; export SHELL; )sh"
      R"sh(exec "$SHELL" -l -c 'cd -- "$1" && PATH=$PATH:$2 && shift 2 && exec "$@"' login "$PWD" "$PATH" "$@")sh",
      "login"};
}

}  // namespace besd
