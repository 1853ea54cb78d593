#include "service/execution/batch/job_script.h"

#include <fmt/core.h>

#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

constexpr std::string_view script_template = R"sh(#!/bin/sh
cr=$(printf '\r') nl='
'
claim={folder}/claim
{claiming}true >{messages}
note() {{ printf '%s\n' "$*" >>"$claim/notes"; }}
cannot() {{ note "cannot $*"; exit 1; }}
echo "start $(date +%s%3N) ${{{node_list}:--}} ${job_id} ${{{restart_count}:-0}}" >"$claim/notes"
{node_checks}cd {directory} || cannot enter the working directory {directory}
{marks}true <{input} || cannot open {input}
if [ -z "$again" ]; then
  true >{output} || cannot open {output}
  true >{error} || cannot open {error}
fi
program={executable}
case $program in */*) ;; *) [ -f "$program" ] && program=./$program ;; esac
case $program in
  */*) [ -f "$program" ] && [ -x "$program" ] ;;
  *) ({search_path}command -v -- "$program") >/dev/null ;;
esac || cannot run "$program": it is missing or not executable
trap 'note terminated' TERM
exec 2>"$claim/shell"
(exec {command} <{input} {writes}{output} 2{error_target})
status=$?
[ -s "$claim/shell" ] && note signalled
times >>"$claim/notes"
stat -L --printf '%s %n\0' -- {outputs} >"$claim/sizes" 2>/dev/null
note "exit $status $(date +%s%3N)"
exit $status
)sh";

// A scheduler may refuse a script that holds CR LF, and reads lines that start with '#', so line ends
// come from variables.
std::string shell_word(std::string_view text) {
  std::string inside = replace_all(text, "'", R"('\'')");
  inside = replace_all(inside, "\r", R"('"$cr"')");
  inside = replace_all(inside, "\n", R"('"$nl"')");
  return "'" + inside + "'";
}

std::string command_line(const Job& job) {
  const JobSpec& spec = job.spec;
  Strings command;
  if (!spec.limits.empty()) command.emplace_back("prlimit");
  for (const auto& [name, value] : spec.limits)
    command.push_back(fmt::format("--{}={}:{}", name, value, hard_limit(name, value)));
  command.push_back(fmt::format("env -- BES_ACTIVITY_ID={} {}", job.activity.id,
                                shell_word("BES_JOB_FOLDER=" + job.folder())));
  for (const auto& [name, value] : spec.environment) command.push_back(shell_word(join({name, value}, "=")));
  for (const auto& word : spec.parallel_launcher) command.push_back(shell_word(word));
  // env would take such a name for one more variable.
  if (contains(spec.executable, "=")) command.emplace_back("nice -n 0 --");
  command.emplace_back("\"$program\"");
  for (const auto& argument : spec.arguments) command.push_back(shell_word(argument));
  return join(command, " ");
}

// Notes which of the files to delete at the end do not exist yet, and so will be the job's own.
std::string marking_lines(const JobSpec& spec, const JobFolder& folder) {
  std::string lines;
  if (folder.works_in_own_folder()) return lines;
  for (const Transfer& transfer : spec.transfers) {
    if (!transfer.delete_at_end) continue;
    lines += fmt::format("[ -e {0} ] || [ -h {0} ] || true >{1}\n", shell_word("./" + transfer.file),
                         shell_word(folder.made_mark(transfer.file).native()));
  }
  return lines;
}

std::string claiming_lines(const JobSpec& spec, const ScriptVariables& variables) {
  if (!spec.requeue) return fmt::format("again=\nmkdir \"$claim\" || exit {}\n", cannot_claim_status);
  return fmt::format(R"sh(again= mine="$claim/copy-${}"
if mkdir "$claim"; then true >"$mine"; else again=${}; fi
[ -e "$mine" ] || exit {}
)sh",
                     variables.job_id, variables.restart_count, cannot_claim_status);
}

// The inverse of jsdl_architecture(), as a pattern for what uname prints.
std::string machine_pattern(const std::string& architecture) {
  static const std::map<std::string, std::string> patterns{{"x86", "x86*|i?86"},
                                                           {"x86_32", "i?86"},
                                                           {"arm", "arm*|aarch64"},
                                                           {"powerpc", "ppc*"},
                                                           {"other", "riscv*|s390*|loongarch*"}};
  const auto found = patterns.find(architecture);
  return found != patterns.end() ? found->second : shell_word(architecture);
}

std::string node_check_lines(const Requirements& needs) {
  std::string lines;
  const auto require = [&](std::string_view command, const std::string& pattern, std::string_view what) {
    lines +=
        fmt::format("case $({0}) in {1}) ;; *) cannot run on this node, whose {2} is \"$({0})\" ;; esac\n",
                    command, pattern, what);
  };
  if (!needs.architecture.empty()) require("uname -m", machine_pattern(needs.architecture), "architecture");
  if (!needs.os.empty()) require("uname -s | tr A-Z a-z", shell_word(lower(needs.os)), "system");
  if (!needs.os_version.empty()) require("uname -r", shell_word(needs.os_version) + "[.-]*", "kernel");
  return lines;
}

// What the service will read, and so must be able to see, when the job has ended.
std::string output_words(const JobSpec& spec, const JobFolder& folder) {
  Strings outputs{shell_word(folder.output().native()), shell_word(folder.error().native())};
  for (const Transfer& transfer : spec.transfers) {
    if (!transfer.target.empty())
      outputs.push_back(shell_word((folder.working_directory() / transfer.file).native()));
  }
  return join(outputs, " ");
}

}  // namespace

std::string job_script(const Job& job, const ScriptVariables& variables, bool checks_node) {
  const JobFolder folder(job.folder(), job.spec);
  const auto word = [](const Path& file) { return shell_word(file.native()); };
  // A second run adds to the output of the first.
  const std::string writes = job.spec.requeue ? ">>" : ">";
  const std::string error_target = folder.error() == folder.output() ? ">&1" : writes + word(folder.error());
  std::string search_path;
  if (const auto path = job.spec.environment.find("PATH"); path != job.spec.environment.end())
    search_path = "PATH=" + shell_word(path->second) + " ";
  // clang-format off
  return fmt::format(script_template,
                     fmt::arg("folder", word(folder.root())),
                     fmt::arg("claiming", claiming_lines(job.spec, variables)),
                     fmt::arg("messages", word(folder.scheduler_messages())),
                     fmt::arg("restart_count", variables.restart_count),
                     fmt::arg("node_checks", checks_node ? node_check_lines(job.spec.needs) : ""),
                     fmt::arg("writes", writes),
                     fmt::arg("outputs", output_words(job.spec, folder)),
                     fmt::arg("node_list", variables.node_list),
                     fmt::arg("job_id", variables.job_id),
                     fmt::arg("directory", word(folder.working_directory())),
                     fmt::arg("marks", marking_lines(job.spec, folder)),
                     fmt::arg("input", word(folder.input())),
                     fmt::arg("output", word(folder.output())),
                     fmt::arg("error", word(folder.error())),
                     fmt::arg("error_target", error_target),
                     fmt::arg("executable", shell_word(job.spec.executable)),
                     fmt::arg("search_path", search_path),
                     fmt::arg("command", command_line(job)));
  // clang-format on
}

}  // namespace besd
