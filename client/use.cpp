// These commands show what jobs use: bes usage, and bes jobs --wasting.
#include <iostream>

#include "client/charts.h"
#include "client/commands.h"
#include "client/elements.h"
#include "client/output.h"
#include "client/slurm_ids.h"
#include "service/formats/json/json_view.h"
#include "service/formats/json/use_json.h"

namespace besd {

namespace {

// With more jobs than this, the charts would push the table off the screen.
constexpr size_t most_charted = 4;

std::string seconds_text(std::optional<double> seconds) {
  if (!seconds) return "";
  if (*seconds < 60) return fmt::format("{:.2f}s", *seconds);
  return human_duration(from_seconds(*seconds));
}

// Of the least measured figure that is shown.
std::string coverage_text(const UseFigures& figures) {
  std::optional<double> least;
  for (const auto coverage : {figures.processor_coverage, figures.memory_coverage, figures.gpu_coverage}) {
    if (coverage) least = std::min(*coverage, least.value_or(1));
  }
  return fraction_text(least);
}

// A job that is killed for its memory takes it between two samples.
MaybeCount peak_of(const UseFigures& figures, bool ran_out) {
  if (ran_out || !figures.peak_memory_bytes)
    return std::max(figures.peak_memory_bytes, figures.peak_memory_with_cache_bytes);
  return figures.peak_memory_bytes;
}

bool ran_out_of_memory(const JobUse& use) {
  return std::ranges::any_of(use.advice, [](const Advice& one) {
    return contains(one.text, "ran out of") && one.code == "too-little-memory";
  });
}

Strings with_use_headings(Strings headings) {
  headings.insert(headings.end(),
                  {">CPUS", ">CPU USE", ">MEMORY", ">PEAK MEMORY", ">GPUS", ">GPU USE", ">COVERS"});
  return headings;
}

Strings with_use_cells(Strings cells, const UseFigures& figures, bool ran_out = false) {
  cells.insert(
      cells.end(),
      {count_text(figures.requested_processors), fraction_text(figures.processor_efficiency),
       size_text(figures.requested_memory_bytes), size_text(peak_of(figures, ran_out)),
       count_text(figures.requested_gpus), fraction_text(figures.gpu_utilization), coverage_text(figures)});
  return cells;
}

// Unless arrays are summed up, an array stands for its elements. Waiting elements, and waiting jobs that a
// filter selects, have used nothing and are left out.
Strings ids_with_usage(RemoteService& service, const Strings& named, const ActivitySelection& selection,
                       bool only_ended, bool sums_up_arrays) {
  Strings ids;
  const auto add_matches = [&](const std::string& terms) {
    Count left_out = 0;
    for (const Activity& job : find_all(service, terms).activities) {
      if (job.is_array()) continue;
      if (job.has_ended() || (job.started && !only_ended)) {
        ids.push_back(std::to_string(job.id));
      } else {
        ++left_out;
      }
    }
    if (left_out > 0)
      say(fmt::format("{} jobs have not {}, and are left out", left_out, only_ended ? "ended" : "started"));
  };
  if (named.empty()) add_matches(activity_terms(selection));
  const std::vector<Item<Activity>> items = with_summaries(service, named);
  for (size_t i = 0; i < items.size(); ++i) {
    if (items[i] && items[i]->is_array() && !sums_up_arrays) {
      add_matches(filter_term("array", named[i]));
    } else {
      ids.push_back(named[i]);
    }
  }
  return ids;
}

int print_usage_records(RemoteService& service, const Strings& ids) {
  Strings records;
  const bool all_found =
      for_each_answer(ids, service.usage_records(ids),
                      [&](const auto& /*id*/, const auto& xml) { records.push_back(xml_for_terminal(xml)); });
  std::cout << "<UsageRecords xmlns=\"http://schema.ogf.org/urf/2003/09/urf\">\n"
            << join(records, "\n") << "\n</UsageRecords>\n";
  return all_found ? 0 : 1;
}

void print_charts(const JobUse& use) {
  const auto column = [&](auto member) {
    Series values;
    for (const UsePoint& point : use.series) values.emplace_back(point.*member);
    return values;
  };
  const auto top = [](MaybeCount requested) { return static_cast<double>(requested.value_or(0)); };
  const UseFigures& figures = use.figures;
  print_sparkline("processors", column(&UsePoint::used_processors), top(figures.requested_processors),
                  decimal_text);
  print_sparkline("memory", column(&UsePoint::used_memory_bytes), top(figures.requested_memory_bytes),
                  human_bytes);
  print_sparkline("GPU use", column(&UsePoint::gpu_utilization), 1, percent_text);
  print_sparkline("GPU memory", column(&UsePoint::used_gpu_memory_bytes), 0, human_bytes);
}

void print_advice(const JobUse& use) {
  for (const Advice& advice : use.advice) std::cout << "  " << printable(advice.text) << '\n';
}

void print_runs(const JobUse& use) {
  Table table(with_use_headings({">RUN", "STARTED", ">WALL"}));
  for (size_t index = 0; index < use.runs.size(); ++index) {
    const RunUse& run = use.runs[index];
    table.add(with_use_cells(
        {std::to_string(index + 1), format_time(run.started), seconds_text(run.figures.wall_seconds)},
        run.figures));
  }
  table.print();
}

void print_array(const JobUse& use, const ElementsUse& elements) {
  std::string troubles;
  if (elements.out_of_memory > 0) troubles += fmt::format(", {} ran out of memory", elements.out_of_memory);
  if (elements.out_of_time > 0) troubles += fmt::format(", {} ran out of time", elements.out_of_time);
  std::cout << fmt::format(
      "Array {0} is {1}: {2} elements have started{3}. bes usage --array {0} lists them.\n", use.id,
      name_of(use.state), elements.started, troubles);
  if (elements.started == 0) return;
  Table table(with_use_headings({"ELEMENT", ">WALL", ">LIMIT"}));
  for (const auto& [name, figures] :
       {std::pair("least", elements.least), {"median", elements.median}, {"most", elements.most}}) {
    const bool ran_out = elements.out_of_memory > 0 && name == std::string_view("most");
    table.add(
        with_use_cells({name, seconds_text(figures.wall_seconds), seconds_text(figures.requested_seconds)},
                       figures, ran_out));
  }
  table.print();
  print_advice(use);
}

void print_details(const JobUse& use, bool with_charts) {
  const bool has_charts = with_charts && (!use.series.empty() || use.nodes.size() > 1);
  if (!has_charts && use.advice.empty() && use.runs.empty()) return;
  std::cout << "\nJob " << use.id << '\n';
  if (has_charts) print_charts(use);
  print_advice(use);
  if (!use.runs.empty()) print_runs(use);
  if (!has_charts || use.nodes.size() < 2) return;
  Table table(with_use_headings({"NODE"}));
  for (const NodeUse& node : use.nodes) table.add(with_use_cells({node.name}, node.figures));
  table.print();
}

void print_jobs(const std::vector<JobUse>& uses) {
  const bool has_sources = std::ranges::any_of(uses, [](const JobUse& use) { return !use.source.empty(); });
  Strings headings =
      with_use_headings({">ID", "STATUS", ">WALL", ">LIMIT", ">USER CPU", ">SYSTEM CPU", ">NODES"});
  if (has_sources) headings.emplace_back("SOURCE");
  Table table(std::move(headings));
  for (const JobUse& use : uses) {
    const UseFigures& figures = use.figures;
    Strings cells =
        with_use_cells({std::to_string(use.id), usage_status(use.state), seconds_text(figures.wall_seconds),
                        seconds_text(figures.requested_seconds), seconds_text(figures.user_seconds),
                        seconds_text(figures.system_seconds), count_text(figures.node_count)},
                       figures, ran_out_of_memory(use));
    if (has_sources) cells.push_back(use.source);
    table.add(cells);
  }
  table.print();
  for (const JobUse& use : uses) print_details(use, uses.size() <= most_charted);
}

void print_uses(std::vector<JobUse> uses) {
  const auto arrays = std::ranges::stable_partition(uses, [](const JobUse& use) { return !use.elements; });
  if (arrays.begin() != uses.begin()) print_jobs({uses.begin(), arrays.begin()});
  for (const JobUse& array : arrays) {
    if (&array != uses.data()) std::cout << '\n';
    print_array(array, array.elements.value());
  }
}

}  // namespace

int show_usage(const GlobalOptions& global, Strings ids, const ActivitySelection& selection, bool xml) {
  RemoteService service(global);
  ids = ids_with_usage(service, own_ids(service, ids), selection, /*only_ended=*/xml,
                       /*sums_up_arrays=*/!xml && !global.json);
  if (xml) return print_usage_records(service, ids);

  std::vector<JobUse> uses;
  const bool all_found = for_each_answer(ids, service.job_use(ids),
                                         [&](const auto& /*id*/, const JobUse& use) { uses.push_back(use); });
  if (global.json) {
    Json results = Json::array();
    for (const JobUse& use : uses) results.push_back(job_use_json(use));
    print_answers(results, all_found);
  } else if (!uses.empty()) {
    print_uses(std::move(uses));
  }
  return all_found ? 0 : 1;
}

void say_how_it_went(RemoteService& service, const std::string& id, const Activity& ended) {
  std::cout.flush();
  std::string message = fmt::format("job {} ended as {}", service.shown_id(id), name_of(ended.state));
  if (!ended.reason.text.empty()) message += ": " + ended.reason.text;
  say(message);
  if (!service.is_besd()) return;
  try {
    std::ranges::for_each(remarks_on(service, with_summaries(service, {id}).at(0).value_or(ended)), say);
    for (const Advice& advice : service.job_use({id}).at(0).value_or(JobUse()).advice) say(advice.text);
  } catch (const std::runtime_error& error) {
    // The job's own result must still reach the caller.
    say(fmt::format("its advice could not be fetched, and bes usage {} shows it: {}", service.shown_id(id),
                    error.what()));
  }
}

Printout wasting_jobs_of(RemoteService& service, const ListOptions& options, bool json) {
  Listing reply = find_all(service, activity_terms(options.selection));
  std::vector<Activity>& jobs = reply.activities;
  // A job that was removed while the list was being sent has no figures.
  std::erase_if(jobs, [&](const Activity& job) { return !reply.wastes.contains(job.id); });
  std::ranges::stable_sort(jobs, std::greater(),
                           [&](const Activity& job) { return reply.wastes.at(job.id).size; });
  if (options.limit > 0 && jobs.size() > options.limit) jobs.resize(options.limit);
  Printout out;
  out.note_if_old(reply.scheduler);
  for (const Activity& job : jobs) out.ranks.emplace_back(reply.wastes.at(job.id).size, "");

  if (json) {
    Strings items;
    for (const Activity& job : jobs) items.push_back(activity_json(job, reply.wastes.at(job.id)));
    out.json = json_list(activities_json_opening(reply), items);
    return out;
  }
  Table& table =
      out.table.emplace(with_use_headings({">ID", "STATE", "USER", "PROJECT", "NAME", "WASTES", ">RAN"}));
  for (const Activity& job : jobs) {
    const JobWaste& waste = reply.wastes.at(job.id);
    table.add(
        with_use_cells({std::to_string(job.id), name_of(job.state), job.account, job.project, job.name,
                        join(names_of_waste(waste.kinds), ","), seconds_text(waste.figures.wall_seconds)},
                       waste.figures));
  }
  return out;
}

}  // namespace besd
