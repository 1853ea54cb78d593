#include "service/execution/batch/job_script.h"

#include <fmt/core.h>

#include "service/model/activity/batch_script.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

constexpr std::string_view script_template = R"sh(#!/bin/sh
cr=$(printf '\r') nl='
'
{identity}claim=$folder/claim
{claiming}true >{messages}
note() {{ printf '%s\n' "$*" >>"$claim/notes"; }}
cannot() {{ note "cannot $*"; exit 1; }}
echo "start $(date +%s%3N) ${{{node_list}:--}} $copy ${{{restart_count}:-0}}" >"$claim/notes"
{node_checks}{inputs}cd {directory} || cannot enter the working directory {directory}
export {submit_folder}="$PWD"
{input_check}{unsetting}{marks}true <{input} || cannot open {input}
output={output} error={error}
if [ -z "$again" ]; then
  true {first_writes}"$output" || cannot open "$output"
  true {first_writes}"$error" || cannot open "$error"
{offsets}fi
{links}{program}trap 'note terminated' TERM
exec 2>"$claim/shell"
(exec {command} <{input} {writes}"$output" 2{error_target}){waiting}
[ -s "$claim/shell" ] && note signalled
times >>"$claim/notes"
{alone}while IFS=: read -r _ controllers group; do
  case $group in */{step}*) group=/sys/fs/cgroup/$controllers${{group%%/{step}*}} ;; *) continue ;; esac
  for counter in cpu.stat cpuacct.usage cpuacct.stat memory.peak memory.max_usage_in_bytes; do
    [ -r "$group/$counter" ] && note counter "$counter" $(cat "$group/$counter")
  done
done </proc/self/cgroup
stat -L --printf '%s %n\0' -- {outputs} >"$claim/sizes" 2>/dev/null
{heads}note "exit $status $(date +%s%3N)"
exit $status
)sh";

constexpr std::string_view program_check = R"sh(case $program in
  */*) [ -f "$program" ] && [ -x "$program" ] ;;
  *) ({search_path}command -v -- "$program") >/dev/null ;;
esac || cannot run "$program": it is missing or not executable
)sh";

// A signal that the job asks to have sent to the user's script comes to our script, which must pass the
// signal on.
constexpr std::string_view waiting_for_signals = R"sh( &
child=$!
for signal in HUP USR1 USR2 URG; do trap "woken=1; kill -$signal $child 2>/dev/null" "$signal"; done
trap "woken=1; note terminated; kill $child 2>/dev/null" TERM
while woken=; wait "$child"; status=$?; [ -n "$woken" ] && [ "$status" -gt 128 ]; do :; done)sh";

// A scheduler may refuse a script that holds CR LF, and reads lines that start with '#', so line ends
// come from variables.
std::string shell_word(std::string_view text) {
  std::string inside = replace_all(text, "'", R"('\'')");
  inside = replace_all(inside, "\r", R"('"$cr"')");
  inside = replace_all(inside, "\n", R"('"$nl"')");
  return "'" + inside + "'";
}

// One script serves every element of a subarray, so the job's own folder is named by a variable.
std::string path_word(const Path& path, const JobFolder& folder) {
  const std::string& root = folder.root().native();
  if (!path.native().starts_with(root + "/")) return shell_word(path.native());
  return "\"$folder\"" + shell_word(path.native().substr(root.size()));
}

// Sets folder, activity and copy, and for an element the index.
std::string identity_lines(const Job& job, const ScriptVariables& variables, const Subarray& subarray) {
  if (subarray.elements.empty()) {
    return fmt::format("folder={} activity={} index={} copy=${}\n", shell_word(job.folder()), job.activity.id,
                       job.activity.array_index.value_or(0), variables.job_id);
  }
  std::string ids;
  for (const auto& [index, id] : subarray.elements) ids += fmt::format(" {}:{}", index, id);
  return fmt::format(R"sh(index=$(({index} + {offset})) copy=${{{array}}}_${index}
folder={folder}/$index
for pair in{ids}; do case $pair in "$index":*) activity=${{pair#*:}} ;; esac; done
mkdir -m 700 "$folder" 2>/dev/null
)sh",
                     fmt::arg("index", variables.array_index), fmt::arg("offset", subarray.offset),
                     fmt::arg("array", variables.array_id),
                     fmt::arg("folder", shell_word(job.array().folder())), fmt::arg("ids", ids));
}

std::string claiming_lines(const JobSpec& spec, const ScriptVariables& variables, const Subarray& subarray) {
  std::string lines = fmt::format("again=\nmkdir \"$claim\" || exit {}\n", cannot_claim_status);
  if (spec.requeue) {
    lines = fmt::format(R"sh(again= mine="$claim/copy-$copy"
if mkdir "$claim"; then true >"$mine"; else again=${}; fi
[ -e "$mine" ] || exit {}
)sh",
                        variables.restart_count, cannot_claim_status);
  }
  if (subarray.elements.empty()) return lines;
  return lines + fmt::format("ln -sf \"../{}$copy\" \"$folder/{}\"\n", element_messages_prefix,
                             scheduler_messages_name);
}

// An element gets its own copy of what was sent with its array.
std::string input_lines(const Job& job, const JobFolder& folder, const ScriptVariables& variables) {
  if (!job.activity.parent) return "";
  const std::string shared = shell_word(job.array().folder() + "/files");
  const Path made = folder.works_in_own_folder() ? folder.working_directory() : folder.files();
  return fmt::format(R"sh(export BES_ARRAY_ID={id} BES_ARRAY_INDEX="$index" BES_ARRAY_FOLDER={shared}
export {index}="$index" {array}="${{{array}:-{id}}}"
mkdir -p {made}
[ -n "$again" ] || [ ! -d {shared} ] || cp -au --reflink=auto {shared}/. "$folder/files" || cannot copy the inputs of its array
)sh",
                     fmt::arg("id", *job.activity.parent), fmt::arg("shared", shared),
                     fmt::arg("made", path_word(made, folder)), fmt::arg("index", variables.array_index),
                     fmt::arg("array", variables.array_id));
}

// Among the user's files, an input may have been replaced while the job waited, as by a later job's upload.
std::string input_check_lines(const JobFolder& folder) {
  if (folder.works_in_own_folder()) return "";
  return fmt::format(
      R"sh([ -n "$again" ] || [ ! -e {0} ] || changed=$(LC_ALL=C sha256sum --check --quiet {0}) ||
  cannot run on an input that has changed since it was sent: "${{changed%%: FAILED*}}"
)sh",
      shell_word(folder.input_digests().native()));
}

std::string offset_lines(const JobSpec& spec, const JobFolder& folder) {
  if (!spec.appends_output) return "";
  return fmt::format("  stat -L -c %s -- \"$output\" \"$error\" >{}\n",
                     path_word(folder.log_offsets(), folder));
}

std::string head_lines(const JobFolder& folder) {
  if (!folder.may_share_logs()) return "";
  return fmt::format(R"sh([ ! -f "$output" ] || head -c {0} -- "$output" >{1}
[ ! -f "$error" ] || head -c {0} -- "$error" >{2}
)sh",
                     log_head_bytes, path_word(folder.log_head("stdout"), folder),
                     path_word(folder.log_head("stderr"), folder));
}

std::string pattern_word(const std::string& pattern, const Job& job, const ScriptVariables& variables) {
  const bool is_element = job.activity.parent.has_value();
  const auto field = [&](char letter, int width) -> std::optional<std::string> {
    const auto number = [width](std::string_view variable) {
      return fmt::format("\"$(printf %0{}d \"${}\")\"", width, variable);
    };
    if (letter == 'A' && is_element) return number(variables.array_id);
    if (letter == 'a' && is_element) return number("index");
    if (letter == 'j' || letter == 'J' || letter == 'A') return number(variables.job_id);
    if (letter == 'N') return fmt::format("\"${}\"", variables.node_name);
    const auto known = fixed_file_field(letter, width, job.activity.account, job.spec.name);
    return known ? std::optional(shell_word(*known)) : std::nullopt;
  };
  const std::string start = pattern.starts_with('/') ? "" : "\"$PWD\"/";
  return start + expand_file_pattern(pattern, shell_word, field);
}

std::string linking_lines(const JobSpec& spec) {
  if (spec.output_pattern.empty()) return "";
  return R"sh(ln -sf "$output" "$folder/stdout"
if [ "$error" = "$output" ]; then true >>"$folder/stderr"; else ln -sf "$error" "$folder/stderr"; fi
)sh";
}

std::string program_lines(const JobSpec& spec) {
  if (!spec.script.empty()) {
    return fmt::format(R"sh(program=$folder/script
printf %s {} >"$program" && chmod 700 "$program" || cannot write its script
)sh",
                       shell_word(spec.script));
  }
  std::string lines = fmt::format(R"sh(program={}
case $program in */*) ;; *) [ -f "$program" ] && program=./$program ;; esac
)sh",
                                  shell_word(spec.executable));
  // Only the login shell knows where the program will be looked for.
  if (spec.login) return lines;
  const auto path = spec.environment.find("PATH");
  const std::string search_path =
      path != spec.environment.end() ? "PATH=" + shell_word(path->second) + " " : "";
  return lines + fmt::format(program_check, fmt::arg("search_path", search_path));
}

std::string command_line(const JobSpec& spec) {
  Strings command;
  if (spec.login) std::ranges::transform(login_command(), std::back_inserter(command), shell_word);
  if (!spec.limits.empty()) command.emplace_back("prlimit");
  for (const auto& [name, value] : spec.limits)
    command.push_back(fmt::format("--{}={}:{}", name, value, hard_limit(name, value)));
  command.emplace_back(R"(env -- BES_ACTIVITY_ID="$activity" BES_JOB_FOLDER="$folder")");
  for (const auto& [name, value] : spec.environment) command.push_back(shell_word(join({name, value}, "=")));
  for (const auto& word : spec.parallel_launcher) command.push_back(shell_word(word));
  // env would take a program's name with "=" for one more variable.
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
                         path_word(folder.made_mark(transfer.file), folder));
  }
  return lines;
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
  Strings outputs{path_word(folder.output(), folder), path_word(folder.error(), folder)};
  for (const Transfer& transfer : spec.transfers) {
    if (!transfer.target.empty())
      outputs.push_back(path_word(folder.working_directory() / transfer.file, folder));
  }
  return join(outputs, " ");
}

// The check cannot see into the programs that the job runs, so the answer is wrong only if such a program
// starts steps.
bool may_start_steps(const JobSpec& spec, const ScriptVariables& variables) {
  const std::string text = spec.executable + spec.script + join(spec.arguments, " ");
  const auto is_named = [&](std::string_view launcher) { return contains(text, launcher); };
  return !spec.parallel_launcher.empty() || std::ranges::any_of(words(variables.step_launchers), is_named);
}

}  // namespace

std::string job_script(const Job& job, const ScriptVariables& variables, const Placement& placement) {
  const JobSpec& spec = job.spec;
  const JobFolder folder(job.folder(), spec);
  const auto word = [&](const Path& file) { return path_word(file, folder); };
  std::string output = word(folder.output());
  std::string error = word(folder.error());
  if (!spec.output_pattern.empty()) {
    output = pattern_word(spec.output_pattern, job, variables);
    error = spec.error_pattern.empty() ? output : pattern_word(spec.error_pattern, job, variables);
  }
  // A second run adds to the output of the first run.
  const std::string writes = spec.requeue || spec.appends_output ? ">>" : ">";
  // clang-format off
  return fmt::format(script_template,
                     fmt::arg("identity", identity_lines(job, variables, placement.subarray)),
                     fmt::arg("claiming", claiming_lines(spec, variables, placement.subarray)),
                     fmt::arg("messages", word(folder.scheduler_messages())),
                     fmt::arg("node_list", variables.node_list),
                     fmt::arg("restart_count", variables.restart_count),
                     fmt::arg("node_checks", placement.may_be_any_kind ? node_check_lines(spec.needs) : ""),
                     fmt::arg("inputs", input_lines(job, folder, variables)),
                     fmt::arg("directory", word(folder.working_directory())),
                     fmt::arg("submit_folder", variables.submit_folder),
                     fmt::arg("unsetting", spec.appends_output ? "" : fmt::format("unset {}\n", variables.open_mode)),
                     fmt::arg("input_check", input_check_lines(folder)),
                     fmt::arg("offsets", offset_lines(spec, folder)),
                     fmt::arg("marks", marking_lines(spec, folder)),
                     fmt::arg("input", word(folder.input())),
                     fmt::arg("output", output),
                     fmt::arg("error", error),
                     fmt::arg("first_writes", spec.appends_output ? ">>" : ">"),
                     fmt::arg("links", linking_lines(spec)),
                     fmt::arg("program", program_lines(spec)),
                     fmt::arg("command", command_line(spec)),
                     fmt::arg("writes", writes),
                     fmt::arg("error_target", error == output ? ">&1" : writes + "\"$error\""),
                     fmt::arg("waiting", asks_for_signals(spec) ? waiting_for_signals : "\nstatus=$?"),
                     fmt::arg("alone", may_start_steps(spec, variables) ? "" : "note alone\n"),
                     fmt::arg("heads", head_lines(folder)),
                     fmt::arg("step", variables.step_group_prefix),
                     fmt::arg("outputs", output_words(spec, folder)));
  // clang-format on
}

}  // namespace besd
