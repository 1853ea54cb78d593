#include "service/formats/sbatch/sbatch_variables.h"

#include <algorithm>

namespace besd {

namespace {

// Each of these options has a variable of the same name, such as SBATCH_GPUS_PER_NODE.
constexpr std::string_view options_with_variables =
    "account acctg-freq batch cluster-constraint clusters constraint container container-id container-type "
    "core-spec "
    "cpus-per-gpu delay-boot distribution error exclusive export get-user-env gpu-bind gpu-freq gpus "
    "gpus-per-node gpus-per-socket gpus-per-task gres gres-flags hint ignore-pbs input job-name mem-bind "
    "mem-per-cpu mem-per-gpu network no-kill no-requeue open-mode output overcommit partition power profile "
    "qos "
    "requeue reservation signal spread-job thread-spec threads-per-core tres-bind tres-per-task "
    "use-min-nodes "
    "wait wait-all-nodes wckey";

// Empty if sbatch does not read the variable.
std::string option_behind(std::string_view variable) {
  static const std::map<std::string_view, const char*> unlike{
      {"SBATCH_ARRAY_INX", "array"}, {"SBATCH_BURST_BUFFER", "bb"},  {"SBATCH_CPU_FREQ_REQ", "cpu-freq"},
      {"SBATCH_DEBUG", "verbose"},   {"SBATCH_MEM_PER_NODE", "mem"}, {"SBATCH_REQ_SWITCH", "switches"},
      {"SBATCH_TIMELIMIT", "time"},  {"SLURM_CLUSTERS", "clusters"}, {"SLURM_HINT", "hint"}};
  if (const auto found = unlike.find(variable); found != unlike.end()) return found->second;
  constexpr std::string_view prefix = "SBATCH_";
  if (!variable.starts_with(prefix) || upper(variable) != variable) return "";
  const std::string name = replace_all(lower(variable.substr(prefix.size())), "_", "-");
  return is_among(name, options_with_variables) ? name : "";
}

// A comma between quotation marks is a part of a value.
Strings items_of_export(std::string_view list) {
  Strings items(1);
  char quote = 0;
  for (const char c : list) {
    if (c == quote) {
      quote = 0;
    } else if (quote == 0 && (c == '"' || c == '\'')) {
      quote = c;
    } else if (quote == 0 && c == ',') {
      items.emplace_back();
    } else {
      items.back() += c;
    }
  }
  return items;
}

}  // namespace

bool is_read_by_sbatch(std::string_view variable) { return !option_behind(variable).empty(); }

std::optional<SbatchOption> option_of_variable(std::string_view name, const std::string& value) {
  const std::string option = option_behind(name);
  if (option.empty()) return std::nullopt;
  if (is_flag_option(option)) {
    const bool is_on =
        value.empty() || same_ignoring_case(value, "yes") || parse_number<int>(value).value_or(0) != 0;
    return is_on ? std::optional(SbatchOption{option}) : std::nullopt;
  }
  if (value.empty() && !is_among(option, "exclusive get-user-env no-kill")) return std::nullopt;
  return SbatchOption{option, unless_empty(value)};
}

Exports exports_in(const SbatchOptions& options) {
  const auto list = last_value(options, "export");
  if (!list) return {};
  Exports exports{.is_given = true, .takes_all = false};
  for (const auto& item : items_of_export(*list)) {
    const size_t equals = item.find('=');
    if (equals != std::string::npos) {
      exports.assigned[item.substr(0, equals)] = item.substr(equals + 1);
    } else if (same_ignoring_case(item, "all")) {
      exports.takes_all = true;
    } else if (!item.empty() && !is_among(lower(item), "none nil")) {
      exports.names.push_back(item);
    }
  }
  return exports;
}

Exports exports_of(const JobSpec& unsettled) {
  SbatchOptions options = directives_in(replace_all(unsettled.script, "\r", "")).options;
  try {
    for (const auto& text : unsettled.scheduler_options)
      std::ranges::move(parse_scheduler_option(text), std::back_inserter(options));
  } catch (const std::runtime_error&) {
    return {};  // settle_options() names the mistake.
  }
  return exports_in(options);
}

void settle_exports(const Exports& exports, JobSpec& spec, bool has_slurm, Findings& findings) {
  const bool is_here = !spec.submit_directory.empty();
  if (exports.is_given && exports.takes_all && !is_here) {
    findings.add(
        Finding::ignored, {0, "--export=ALL"},
        "the job gets its account's login environment, and not this shell's variables; name each one "
        "that it needs with --env NAME, or on the cluster add --here");
  }
  Strings& named = spec.caller_variables;
  named.insert(named.end(), exports.names.begin(), exports.names.end());
  for (const auto& [name, value] : exports.assigned) {
    named.push_back(name);
    if (!has_slurm) spec.environment.try_emplace(name, value);
  }
  // Slurm itself gives such a job the login environment.
  if (!has_slurm && !exports.takes_all) spec.login = true;
}

}  // namespace besd
