#include "service/execution/batch/job_script.h"

#include <fmt/core.h>

#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

constexpr std::string_view script_template = R"sh(#!/bin/sh
cr=$(printf '\r') nl='
'
claim={folder}/claim
mkdir "$claim" || exit {cannot_claim}
note() {{ printf '%s\n' "$*" >>"$claim/notes"; }}
cannot() {{ note "cannot $*"; exit 1; }}
note "start $(date +%s%3N) ${{{node_list}:--}} ${job_id}"
cd {directory} || cannot enter the working directory {directory}
{marks}true <{input} || cannot open {input}
true >{output} || cannot open {output}
true >{error} || cannot open {error}
program={executable}
case $program in */*) ;; *) [ -f "$program" ] && program=./$program ;; esac
case $program in
  */*) [ -f "$program" ] && [ -x "$program" ] ;;
  *) ({search_path}command -v -- "$program") >/dev/null ;;
esac || cannot run "$program": it is missing or not executable
trap 'note terminated' TERM
exec 2>"$claim/shell"
(exec {command} <{input} >{output} 2>{error_target})
status=$?
[ -s "$claim/shell" ] && note signalled
times >>"$claim/notes"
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
  // A scheduler's limit is in whole minutes, and it looks only now and then.
  if (spec.wall_seconds) command.push_back(fmt::format("timeout --foreground -k 5 {}", *spec.wall_seconds));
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

}  // namespace

std::string job_script(const Job& job, const ScriptVariables& variables) {
  const JobFolder folder(job.folder(), job.spec);
  const auto word = [](const Path& file) { return shell_word(file.native()); };
  const std::string error_target = folder.error() == folder.output() ? "&1" : word(folder.error());
  std::string search_path;
  if (const auto path = job.spec.environment.find("PATH"); path != job.spec.environment.end())
    search_path = "PATH=" + shell_word(path->second) + " ";
  // clang-format off
  return fmt::format(script_template,
                     fmt::arg("folder", word(folder.root())),
                     fmt::arg("cannot_claim", cannot_claim_status),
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
