#include "client/output.h"

#include <algorithm>
#include <iostream>

#include <fmt/format.h>
#include <unistd.h>

#include "common/process.h"
#include "service/formats/json/json_view.h"

namespace besd {

namespace {

Strings& said() {
  static Strings messages;
  return messages;
}

bool& keeps_progress_lines() {
  static bool keeps = true;
  return keeps;
}

std::string name_shown(const Activity& activity) {
  if (activity.array_index) return fmt::format("{}[{}]", activity.name, *activity.array_index);
  return activity.is_array() ? activity.name + "[]" : activity.name;
}

std::string number_shown(std::optional<std::int64_t> number) { return number ? std::to_string(*number) : ""; }

std::string files_shown(const Activity& activity) {
  return activity.files_are_gone() ? activity.files : size_text(activity.file_bytes);
}

// The columns that not every table has.
struct Extras {
  bool is_long = false;
  bool local_id = false;
  bool partition = false;
  bool expiry = false;
  bool qos = false;
  bool source = false;
};

// Gives `add` each heading with its cell, so that headings and cells cannot drift apart.
template <class Add>
void for_each_cell(const std::string& id, const Activity& activity, Time now, Extras extras, const Add& add) {
  const auto span = [](Time from, Time to) { return human_duration(std::max(0ms, to - from)); };
  const auto moment = [](std::optional<Time> time) {
    return time && *time != Time() ? format_time(*time) : "";
  };
  add(">ID", id);
  add("STATE", name_of(activity.state));
  add("USER", activity.account);
  add("OWNER", activity.owner.shown().value_or(""));
  add("NAME", name_shown(activity));
  if (extras.is_long) {
    const Requested& asked = activity.requested;
    add("PROJECT", activity.project);
    if (extras.partition) add("PARTITION", activity.partition);
    if (extras.qos) add("QOS", activity.quality_of_service);
    if (extras.source) add("SOURCE", activity.usage.source);
    add(">ARRAY", number_shown(activity.parent));
    add(">CPUS", number_shown(asked.processors));
    add(">MEMORY", asked.memory_bytes ? human_bytes(static_cast<double>(*asked.memory_bytes)) : "");
    add(">GPUS", number_shown(asked.gpus));
    add(">LIMIT", asked.wall_time ? human_duration(*asked.wall_time) : "");
    add("SUBMITTED", moment(activity.submitted));
    add("STARTED", moment(activity.started));
    add("ENDED", moment(activity.ended));
    add(">FILES", files_shown(activity));
  } else {
    add(">SUBMITTED", activity.submitted != Time() ? span(activity.submitted, now) + " ago" : "");
  }
  add(">RAN", activity.started ? span(*activity.started, activity.ended.value_or(now)) : "");
  add("NODES", activity.nodes);
  add(">EXIT", number_shown(activity.exit_code));
  if (extras.local_id) add(">SLURM", activity.local_id);
  if (extras.expiry) add("EXPIRES", moment(activity.expires));
  const bool staging = activity.phase == Phase::staging_in || activity.phase == Phase::staging_out;
  const std::string reason = staging ? activity.sub_state().value_or("") : activity.reason.text;
  add("REASON", activity.held && !contains(reason, "held") ? "held; " + reason : reason);
}

}  // namespace

std::string count_text(MaybeCount value) { return value ? std::to_string(*value) : ""; }

std::string size_text(MaybeCount bytes) { return bytes ? human_bytes(static_cast<double>(*bytes)) : ""; }

std::string xml_for_terminal(std::string xml) {
  return with_terminal_commands_escaped(std::move(xml), "&#x{:x};");
}

void say(std::string_view message) {
  said().emplace_back(message);
  std::cerr << "bes: " + printable(message) + "\n";
}

const Strings& things_said() { return said(); }

void keep_no_progress_lines() { keeps_progress_lines() = false; }

void show_progress(std::string_view verb, const std::string& name, Count done, Count size) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const bool complete = done >= size;
  if (!terminal && (!complete || !keeps_progress_lines())) return;
  const Count percent = complete ? 100 : 100 * done / size;
  std::string line;
  if (terminal) line = "\r\x1b[K";  // Erases the line that was shown before.
  if (complete && !keeps_progress_lines()) {
    std::cerr << line;
    return;
  }
  line +=
      fmt::format("bes: {} {}: {} of {} ({}%)", verb, printable(name), human_bytes(static_cast<double>(done)),
                  human_bytes(static_cast<double>(size)), percent);
  if (complete) line += '\n';
  std::cerr << line;
}

std::string json_list(const std::string& opening, const Strings& items) {
  return opening + join(items, ",") + "]}";
}

void add_activities(Printout& out, const Attributes& attributes, const Strings& ids,
                    const std::vector<Activity>& activities, bool json, bool is_long) {
  out.note_if_old(attributes.scheduler);
  if (json) {
    Strings items;
    for (size_t i = 0; i < activities.size(); ++i) {
      const std::string foreign_id = activities[i].id > 0 ? "" : ids[i];
      items.push_back(activity_json(activities[i], foreign_id));
    }
    out.json = json_list(activities_json_opening(attributes), items);
    return;
  }
  const Time now = current_time();
  Extras extras{.is_long = is_long};
  for (const Activity& activity : activities) {
    if (!activity.local_id.empty()) extras.local_id = true;
    if (!activity.partition.empty()) extras.partition = true;
    if (activity.expires) extras.expiry = true;
    if (!activity.quality_of_service.empty()) extras.qos = true;
    if (!activity.usage.source.empty()) extras.source = true;
  }
  Strings headings;
  for_each_cell("", {}, now, extras,
                [&](const char* heading, std::string_view /*cell*/) { headings.emplace_back(heading); });
  Table& table = out.table.emplace(std::move(headings));
  for (size_t i = 0; i < activities.size(); ++i)
    for_each_cell(ids[i], activities[i], now, extras,
                  [&](const char* /*heading*/, std::string_view cell) { table.add_cell(cell); });
}

}  // namespace besd
