#include "client/output.h"

#include <algorithm>
#include <iostream>

#include <fmt/core.h>
#include <unistd.h>

#include "common/process.h"
#include "service/formats/json/json_view.h"

namespace besd {

namespace {

// Counts characters, by leaving out the continuation bytes of UTF-8.
size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](unsigned char c) { return (c & 0xC0) != 0x80; });
}

std::string coloured(const std::string& word) {
  static const bool wanted = isatty(STDOUT_FILENO) != 0 && environment_value("NO_COLOR").empty() &&
                             environment_value("TERM") != "dumb";
  static const std::map<std::string, int> colours{{"Running", 36}, {"Finished", 32}, {"Failed", 31},
                                                  {"Pending", 33}, {"Down", 31},     {"Draining", 33},
                                                  {"FAIL", 31},    {"pass", 32}};
  if (!wanted) return word;
  const auto colour = colours.find(word);
  if (colour == colours.end()) return word;
  return fmt::format("\x1b[{}m{}\x1b[0m", colour->second, word);
}

Strings activity_row(const std::string& id, const Activity& activity, Time now) {
  const auto span = [](Time from, Time to) { return human_duration(std::max(0ms, to - from)); };
  std::string age;
  if (activity.submitted != Time()) age = span(activity.submitted, now) + " ago";
  std::string ran;
  if (activity.started) ran = span(*activity.started, activity.ended.value_or(now));
  std::string exit_code;
  if (activity.exit_code) exit_code = std::to_string(*activity.exit_code);
  const bool staging = activity.phase == Phase::staging_in || activity.phase == Phase::staging_out;
  const std::string reason = staging ? activity.sub_state().value_or("") : activity.reason.text;
  const std::string owner = activity.owner.shown().value_or("");
  return {id,  name_of(activity.state), activity.account, owner, activity.name, age,
          ran, activity.nodes,          exit_code,        reason};
}

}  // namespace

void Table::add(Strings cells) {
  for (auto& cell : cells) cell = cell.empty() ? "-" : printable(cell);
  rows_.push_back(std::move(cells));
}

void Table::print() const {
  // One very long cell pushes only its own row to the right.
  constexpr size_t widest = 48;
  Strings titles;
  std::vector<size_t> widths;
  for (const auto& heading : headings_) {
    const std::string title = heading.starts_with('>') ? heading.substr(1) : heading;
    titles.push_back(title);
    widths.push_back(title.size());
  }
  for (const Strings& row : rows_) {
    for (size_t i = 0; i < row.size(); ++i)
      widths[i] = std::max(widths[i], std::min(widest, width_of(row[i])));
  }
  std::string text;
  const auto append = [&](const Strings& row) {
    for (size_t i = 0; i < row.size(); ++i) {
      const size_t padding = widths[i] - std::min(widths[i], width_of(row[i]));
      const bool right_aligned = headings_[i].starts_with('>');
      const bool has_colour = titles[i] == "STATE" || titles[i] == "RESULT";
      if (right_aligned) text.append(padding, ' ');
      text += has_colour ? coloured(row[i]) : row[i];
      if (i + 1 == row.size()) {
        text += '\n';
      } else {
        if (!right_aligned) text.append(padding, ' ');
        text += "  ";
      }
    }
  };
  append(titles);
  std::ranges::for_each(rows_, append);
  std::cout << text;
}

void say(std::string_view message) { std::cerr << "bes: " + printable(message) + "\n"; }

void show_progress(std::string_view verb, const std::string& name, Count done, Count size) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const bool complete = done >= size;
  if (!terminal && !complete) return;
  const Count percent = complete ? 100 : 100 * done / size;
  std::string line;
  if (terminal) line = "\r\x1b[K";  // Erases the line that was shown before.
  line +=
      fmt::format("bes: {} {}: {} of {} ({}%)", verb, printable(name), human_bytes(static_cast<double>(done)),
                  human_bytes(static_cast<double>(size)), percent);
  if (complete) line += '\n';
  std::cerr << line;
}

void say_if_old(const std::optional<SchedulerContact>& scheduler) {
  if (!scheduler || scheduler->reachable) return;
  if (scheduler->age_seconds) {
    const std::string age = human_duration(from_seconds(*scheduler->age_seconds));
    say(fmt::format("Slurm is not answering; this is how things stood {} ago", age));
  } else {
    say("Slurm has not answered since the service started; this is what was known before");
  }
}

void print_json_list(const std::string& opening, const Strings& items) {
  std::cout << opening << join(items, ",") << "]}\n";
}

void print_activities(const Attributes& attributes, const Strings& ids,
                      const std::vector<Activity>& activities, bool json) {
  say_if_old(attributes.scheduler);
  if (json) {
    Strings items;
    for (size_t i = 0; i < activities.size(); ++i) {
      const std::string foreign_id = activities[i].id > 0 ? "" : ids[i];
      items.push_back(activity_json(activities[i], foreign_id));
    }
    print_json_list(activities_json_opening(attributes), items);
    return;
  }
  Table table({">ID", "STATE", "USER", "OWNER", "NAME", ">SUBMITTED", ">RAN", "NODES", ">EXIT", "REASON"});
  const Time now = current_time();
  for (size_t i = 0; i < activities.size(); ++i) table.add(activity_row(ids[i], activities[i], now));
  table.print();
}

}  // namespace besd
