#include "service/execution/slurm/batch_script.h"

#include <algorithm>
#include <cmath>

#include <fmt/core.h>

#include "dynattrs/model/hostlist.h"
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
note "start $(date +%s%3N) $SLURM_JOB_NODELIST"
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

// sbatch refuses a script that holds CR LF, and reads lines that start with '#', so line ends come from
// variables.
std::string shell_word(std::string_view text) {
  return "'" +
         replace_all(replace_all(replace_all(text, "'", R"('\'')"), "\r", R"('"$cr"')"), "\n", R"('"$nl"')") +
         "'";
}

std::string command_line(const Job& job) {
  const JobSpec& spec = job.spec;
  Strings command;
  // Slurm's limit is in whole minutes, and it looks only now and then.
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

Count megabytes(Count bytes) { return (bytes + (1 << 20) - 1) >> 20; }

// "0m1.250000s".
std::optional<Time> shell_time(std::string_view text) {
  const auto parts = words(text, "ms");
  const auto minutes = parts.size() == 2 ? parse_number<int>(parts[0]) : std::nullopt;
  const auto seconds = parts.size() == 2 ? parse_number<double>(parts[1]) : std::nullopt;
  if (!minutes || !seconds || !std::isfinite(*seconds) || *seconds < 0 || *seconds > 60) return std::nullopt;
  return static_cast<Time>((*minutes * 60.0 + *seconds) * one_second);
}

std::optional<Time> noted_time(std::string_view text) {
  const auto time = parse_number<Time>(text);
  return time && *time > 0 && *time < current_time() + 86400 * one_second ? time : std::nullopt;
}

bool is_hostlist(std::string_view text) {
  try {
    return std::ranges::all_of(expand_hostlist(text), is_node_name);
  } catch (const std::runtime_error&) {
    return false;
  }
}

}  // namespace

std::string batch_script(const Job& job) {
  const JobFolder folder(job.folder(), job.spec);
  const auto path = job.spec.environment.find("PATH");
  const auto word = [](const Path& file) { return shell_word(file.native()); };
  return fmt::format(
      script_template, fmt::arg("cannot_claim", cannot_claim_status),
      fmt::arg("marks", marking_lines(job.spec, folder)), fmt::arg("folder", word(folder.root())),
      fmt::arg("directory", word(folder.working_directory())), fmt::arg("input", word(folder.input())),
      fmt::arg("output", word(folder.output())), fmt::arg("error", word(folder.error())),
      fmt::arg("error_target", folder.error() == folder.output() ? "&1" : word(folder.error())),
      fmt::arg("executable", shell_word(job.spec.executable)), fmt::arg("command", command_line(job)),
      fmt::arg("search_path",
               path != job.spec.environment.end() ? "PATH=" + shell_word(path->second) + " " : ""));
}

Strings sbatch_options(const Job& job, const Steering& steering, std::string_view project_option) {
  const Requirements& needs = job.spec.needs;
  const Shape& shape = steering.shape;
  Strings options{"--parsable",   "--hold",       "--no-requeue",
                  "--ignore-pbs", "--export=ALL", "--output=/dev/null"};
  // Our own resource limits are a daemon's, not the user's.
  options.emplace_back("--propagate=NONE");
  const auto add = [&](std::string_view option, const auto& value) {
    options.push_back(fmt::format("--{}={}", option, value));
  };
  add("comment", job.token);
  add("chdir", job.folder());
  add("job-name", job.spec.name.empty() ? fmt::format("bes-{}", job.activity.id) : printable(job.spec.name));
  add("ntasks", std::max<Count>(1, shape.processors / needs.processors_per_task));
  if (needs.processors_per_task > 1) add("cpus-per-task", needs.processors_per_task);
  if (shape.nodes) add("nodes", *shape.nodes);
  if (needs.processors_per_node)
    add("ntasks-per-node", std::max<Count>(1, *needs.processors_per_node / needs.processors_per_task));
  if (shape.memory_per_node > 0) {
    add("mem", megabytes(shape.memory_per_node));
  } else if (shape.memory_per_processor > 0) {
    add("mem-per-cpu", megabytes(shape.memory_per_processor));
  }
  if (job.spec.wall_seconds) add("time", (*job.spec.wall_seconds + 59) / 60);
  if (needs.exclusive) options.emplace_back("--exclusive");
  if (!needs.partition.empty()) add("partition", needs.partition);
  if (!project_option.empty() && !job.spec.projects.empty()) add(project_option, job.spec.projects.front());
  Strings resources;
  for (const Resource& resource : steering.resources) {
    resources.push_back(fmt::format("{}:{}{}{}", resource.kind, resource.model,
                                    resource.model.empty() ? "" : ":", resource.count));
  }
  if (!resources.empty()) add("gres", join(resources, ","));
  if (!steering.features.empty()) add("constraint", join(steering.features, "&"));
  if (!steering.excluded.empty()) add("exclude", compress_hostlist(steering.excluded));
  if (!steering.node.empty()) add("nodelist", steering.node);
  return options;
}

// The job's user can write this file, so nothing in it is trusted to be well formed.
std::optional<Event> read_script_notes(std::string_view notes, const JobSpec& spec) {
  Event event{Event::exited, current_time()};
  bool signalled = false;
  bool terminated = false;
  for (const auto line : words(notes, "\n")) {
    auto fields = words(line);
    fields.resize(3);
    signalled = signalled || line == "signalled";
    terminated = terminated || line == "terminated";
    if (fields[0] == "start") {
      event.started_at = noted_time(fields[1]);
      if (is_hostlist(fields[2])) event.nodes = fields[2];
    } else if (fields[0] == "cannot") {
      event.ending = Ending::failed(reason::start_failed, clean_text(line));
      return event;
    } else if (const auto user_time = shell_time(fields[0])) {
      // The second such line is the children's.
      event.usage = {.user_time = user_time, .system_time = shell_time(fields[1])};
    } else if (const auto status = parse_number<int>(fields[1]); status && fields[0] == "exit") {
      event.at = noted_time(fields[2]).value_or(event.at);
      const Time ran = event.at - event.started_at.value_or(event.at);
      const bool stopped = *status == 124 || *status == 137 || terminated;
      if (stopped && spec.wall_seconds &&
          ran + one_second > static_cast<Time>(*spec.wall_seconds) * one_second) {
        event.ending = Ending::out_of_time(*spec.wall_seconds);
      } else if (terminated) {
        event.ending = Ending::failed(reason::signal, "Slurm ended the job with SIGTERM");
      } else {
        // The shell gives 128 plus a signal's number, and says so aloud only if it really was one.
        event.ending =
            signalled && *status > 128 ? Ending::signalled(*status - 128) : Ending::exited(*status);
      }
      return event;
    }
  }
  return std::nullopt;
}

}  // namespace besd
