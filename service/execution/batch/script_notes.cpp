// Reading what job_script(), closing_note() and a shepherd write. Scripts outlive an upgrade, so a line may
// gain fields at its end, and never lose a field.
#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "dynattrs/model/hostlist.h"
#include "service/accounts/runner_client/journal.h"
#include "service/execution/batch/job_script.h"

namespace besd {

namespace {

// "0m1.250000s".
std::optional<Duration> shell_time(std::string_view text) {
  const auto parts = words(text, "ms");
  if (parts.size() != 2) return std::nullopt;
  const auto minutes = parse_number<int>(parts[0]);
  const auto seconds = parse_number<double>(parts[1]);
  if (!minutes || !seconds || !std::isfinite(*seconds) || *seconds < 0 || *seconds > 60) return std::nullopt;
  return from_seconds(*minutes * 60.0 + *seconds);
}

std::optional<Time> noted_time(std::string_view text, Time now) {
  const Time time = from_milliseconds(parse_number<std::int64_t>(text).value_or(0));
  if (time <= Time() || time > now + 24h) return std::nullopt;
  return time;
}

bool is_hostlist(std::string_view text) {
  try {
    return std::ranges::all_of(expand_hostlist(text), is_node_name);
  } catch (const std::runtime_error&) {
    return false;
  }
}

// What the script noted of the program's last moments.
struct Exit {
  int status = 0;
  Duration ran{};
  bool signalled = false;
  bool terminated = false;
  bool ran_under_timeout = false;  // As in the scripts of store format 1, which name no copy.
};

Ending ending_of(const Exit& exit, const JobSpec& spec, const std::string& scheduler) {
  // timeout gives 124, or 137 if timeout had to kill.
  const bool stopped = exit.status == 124 || exit.status == 137 || exit.terminated;
  if (exit.ran_under_timeout && stopped && spec.wall_seconds &&
      exit.ran + 1s > from_seconds(*spec.wall_seconds))
    return Ending::out_of_time(*spec.wall_seconds);
  // The shell gives 128 plus a signal's number, and says so aloud only if a signal really ended the program.
  const bool was_killed = exit.signalled && exit.status > 128;
  Ending ending = was_killed ? Ending::signalled(exit.status - 128) : Ending::exited(exit.status);
  if (exit.terminated)
    ending.failure = {reason::signal, "the job was stopped by SIGTERM, from " + scheduler +
                                          " or from a shutdown of its node"};
  return ending;
}

// What the job's cgroup had counted as the script ended. The counts include every step on that node.
struct GroupCounters {
  std::optional<Duration> processor_time;
  Duration system_time{};
  std::optional<std::int64_t> peak_memory_bytes;

  // "counter FILE CONTENT", with the file's lines joined by spaces.
  void read(std::string_view line) {
    const auto fields = words(line);
    const auto after = [&](std::string_view key) -> std::optional<std::int64_t> {
      const auto found = std::ranges::find(fields, key);
      if (fields.end() - found < 2) return std::nullopt;
      const auto number = parse_number<std::int64_t>(found[1]);
      return number >= 0 ? number : std::nullopt;
    };
    constexpr std::int64_t most_ticks = std::int64_t{1} << 50;
    if (const auto microseconds = after("usage_usec")) processor_time = Duration(*microseconds / 1000);
    if (const auto microseconds = after("system_usec")) system_time = Duration(*microseconds / 1000);
    if (const auto nanoseconds = after("cpuacct.usage")) processor_time = Duration(*nanoseconds / 1'000'000);
    if (const auto ticks = after("system")) system_time = Duration(std::min(*ticks, most_ticks) * 10);
    for (const char* file : {"memory.peak", "memory.max_usage_in_bytes"}) {
      if (const auto bytes = after(file)) peak_memory_bytes = bytes;
    }
  }

  void add_to(Event& event) const {
    event.usage.peak_memory_with_cache_bytes = peak_memory_bytes;
    if (!processor_time) return;
    event.usage.system_time = std::min(system_time, *processor_time);
    event.usage.user_time = *processor_time - *event.usage.system_time;
    event.counts_all_steps = true;
  }
};

std::optional<Event> read_result(std::string_view json, std::optional<Time> started_at, Time now) {
  try {
    Event event = exit_event_from(parse_shallow(json));
    event.at = std::clamp(event.at, Time(), now);
    event.started_at = started_at;
    return event;
  } catch (const Json::exception&) {
    return std::nullopt;
  }
}

std::optional<Ending> read_closing(std::string_view text) {
  if (text.starts_with("closed cancelled")) return Ending::by_request();
  for (const char* code : {reason::start_failed, reason::lost}) {
    const std::string opening = fmt::format("closed {} ", code);
    if (text.starts_with(opening)) return Ending::failed(code, clean_text(trim(text.substr(opening.size()))));
  }
  return std::nullopt;
}

}  // namespace

std::string closing_note(const Ending& ending) {
  if (ending.cancelled) return "closed cancelled\n";
  const char* code = ending.failure.code == reason::start_failed ? reason::start_failed : reason::lost;
  return fmt::format("closed {} {}\n", code, ending.failure.text);
}

std::string result_note(const Event& end) {
  Json result = ending_note(end.ending);
  result["at"] = to_milliseconds(end.at);
  return "result " + json_text(result) + "\n";
}

ScriptNotes read_script_notes(std::string_view text, const JobSpec& spec, Time now,
                              const std::string& scheduler) {
  ScriptNotes notes{.closed = read_closing(text)};
  if (notes.closed) return notes;

  Event event{Event::exited, now};
  Exit exit;
  GroupCounters counters;
  for (const auto line : words(text, "\n")) {
    auto fields = words(line);
    fields.resize(6);
    if (line == "signalled") {
      exit.signalled = true;
    } else if (line == "terminated") {
      exit.terminated = true;
      notes.was_stopped = true;
    } else if (line == "alone") {
      event.counts_all_steps = true;
    } else if (fields[0] == "counter") {
      counters.read(line);
    } else if (fields[0] == "start") {
      notes.has_begun = true;
      notes.started_at = noted_time(fields[1], now);
      event.started_at = notes.started_at;
      if (fields[2] != "-" && is_hostlist(fields[2])) event.nodes = fields[2];
      notes.copy_id = printable(fields[3].substr(0, 64));
      notes.restarts = parse_number<int>(fields[4]).value_or(0);
      notes.job_number = fields[5].empty() ? notes.copy_id : printable(fields[5].substr(0, 64));
      exit.ran_under_timeout = notes.copy_id.empty();
    } else if (fields[0] == "exec") {
      notes.has_handed_over = true;
      notes.is_warned_by_signal = fields[1] == "warned";
    } else if (fields[0] == "result") {
      const auto result =
          read_result(line.substr(line.find("result") + fields[0].size()), notes.started_at, now);
      if (notes.copy_id == shepherd_copy_id) notes.end = result;
      if (notes.has_handed_over) notes.result = result;
      break;
    } else if (fields[0] == "cannot") {
      event.ending = Ending::failed(reason::start_failed, clean_text(line));
      notes.end = event;
      break;
    } else if (const auto user_time = shell_time(fields[0])) {
      // The second such line is the children's.
      event.usage = {.user_time = user_time, .system_time = shell_time(fields[1])};
    } else if (const auto status = parse_number<int>(fields[1]); status && fields[0] == "exit") {
      event.at = noted_time(fields[2], now).value_or(now);
      exit.status = *status;
      exit.ran = event.at - event.started_at.value_or(event.at);
      event.ending = ending_of(exit, spec, scheduler);
      counters.add_to(event);
      notes.end = event;
      break;
    }
  }
  return notes;
}

}  // namespace besd
