// The JSDL of a rerun, and of a job that moves to another site.
#include <algorithm>
#include <span>

#include "common/uri.h"
#include "service/formats/jsdl/job_writing.h"
#include "service/formats/sbatch/sbatch_options.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/array_indexes.h"
#include "service/model/activity/parameter_table.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

std::vector<XmlElement> scheduler_options_in(XmlElement description) {
  const XmlElement resources = description.child("Resources");
  std::vector<XmlElement> options = resources ? resources.children() : std::vector<XmlElement>();
  std::erase_if(options, [](XmlElement one) { return one.name() != "SchedulerOption"; });
  return options;
}

// The script's directives, and then the job's own options.
SbatchOptions sbatch_options_in(XmlElement description) {
  SbatchOptions options = directives_in(description.child("Application").child("Script").text()).options;
  for (const XmlElement given : scheduler_options_in(description))
    std::ranges::move(parse_scheduler_option(given.trimmed_text()), std::back_inserter(options));
  return options;
}

// The array's indexes as the job spelt them, in the Array element, the script or a scheduler option, or
// else those of its table.
std::string earlier_indexes(XmlElement description) {
  if (const XmlElement array = description.child("Array")) return array.trimmed_text();
  std::string indexes;
  for (const SbatchOption& option : sbatch_options_in(description)) {
    if (option.name == "array") indexes = trim(option.value.value_or(""));
  }
  const XmlElement table = description.child("Each");
  if (indexes.empty() && table) return fmt::format("1-{}", ParameterTable::parse(table.text()).rows.size());
  return indexes;
}

// The indexes to run again, with the limit on how many at once that the array had.
std::string indexes_again(const std::vector<Activity>& elements, bool only_failed, XmlElement description) {
  std::vector<std::int64_t> indexes;
  for (const Activity& element : elements) {
    if (!only_failed || element.state != State::finished) indexes.push_back(element.array_index.value_or(0));
  }
  const std::string earlier = earlier_indexes(description);
  return spell_indexes(indexes) + earlier.substr(std::min(earlier.find('%'), earlier.size()));
}

constexpr std::string_view array_variable_prefix = "SLURM_ARRAY_TASK_";

// Takes out the array variables that an earlier rerun put in.
std::map<std::string, std::string> take_array_variables(XmlElement description) {
  std::map<std::string, std::string> variables;
  for (const XmlElement program : description.child("Application").children()) {
    for (const XmlElement variable : program.children()) {
      const std::string name = variable.attribute("name").value_or("");
      if (variable.name() != "Environment" || !name.starts_with(array_variable_prefix)) continue;
      variables[name] = variable.text();
      variable.remove();
    }
  }
  return variables;
}

// An element may choose its share of the work by the array variables, so the element must see the variables
// of the first run. Indexes outside that run's range make a new array, with its own variables.
void keep_array_variables(XmlElement description, JobOptions& changes) {
  const std::string earlier = earlier_indexes(description);
  if (earlier.empty() || changes.array.empty()) return;
  auto variables = take_array_variables(description);
  variables.merge(array_variables(ArrayIndexes::parse(earlier).all()));
  const auto [first, last] = ArrayIndexes::parse(changes.array).bounds();
  const bool is_inside = parse_number<std::int64_t>(variables["SLURM_ARRAY_TASK_MIN"]) <= first &&
                         parse_number<std::int64_t>(variables["SLURM_ARRAY_TASK_MAX"]) >= last;
  if (!is_inside) return;
  for (const auto& given : changes.variables) variables.erase(given.substr(0, given.find('=')));
  for (const auto& [name, value] : variables) changes.variables.push_back(name + "=" + value);
}

// Whether the jobs are all the elements of their array, and not just an element that was named by its own id.
bool is_whole_array(ActivityId id, const std::vector<Activity>& jobs) { return jobs.front().parent == id; }

void remove_holds(XmlElement description) {
  if (const XmlElement held = description.child("Held")) held.remove();
  for (const XmlElement given : scheduler_options_in(description)) {
    if (given.trimmed_text() == "--hold" || given.trimmed_text() == "-H") given.remove();
  }
}

// So that the same changes, laid over their own result, give the same job.
void remove_repeated_options(XmlElement description, const std::string& changes) {
  const XmlDocument changed(changes);
  const std::vector<XmlElement> added = scheduler_options_in(changed.root().child("JobDescription"));
  const std::vector<XmlElement> old = scheduler_options_in(description);
  const auto last = std::span(old).last(std::min(old.size(), added.size()));
  if (!std::ranges::equal(last, added, {}, &XmlElement::trimmed_text, &XmlElement::trimmed_text)) return;
  for (const XmlElement option : last) option.remove();
}

// Elements are mended by their rows' numbers, so a table that was sorted or cut would mend the wrong ones.
void require_same_finished_rows(XmlElement description, const std::vector<Activity>& elements,
                                const std::string& table) {
  if (table.empty() || !description.child("Each")) return;
  const ParameterTable before = ParameterTable::parse(description.child("Each").text());
  const ParameterTable now = ParameterTable::parse(table);
  const char* cure = "to mend an array, keep all rows in their order, and change only those that failed";
  if (now.rows.size() != before.rows.size())
    refuse(Refusal::invalid, "the table has {} rows, and had {}; {}", now.rows.size(), before.rows.size(),
           cure);
  for (const Activity& element : elements) {
    if (element.state != State::finished) continue;
    const std::int64_t row = element.array_index.value_or(0);
    if (!std::ranges::includes(now.variables_of(row), before.variables_of(row)))
      refuse(Refusal::invalid, "row {} has finished with other values; {}", row, cure);
  }
}

}  // namespace

std::string in_new_folder(const std::string& job) {
  const XmlDocument document(job);
  if (const XmlElement here = document.root().child("JobDescription").child("Application").child("Here"))
    here.remove();
  return document.root().serialise();
}

ExportedJob for_another_site(ExportedJob job, const SiteNames& names) {
  const XmlDocument document(job.jsdl, std::numeric_limits<int>::max());
  const XmlElement description = document.root().child("JobDescription");
  remove_holds(description);
  // A rerun that is exported has no inputs, and the id would name another job there.
  if (const XmlElement same_inputs = description.child("SameInputsAs")) same_inputs.remove();
  // Either would count anew at the other site.
  const SbatchOptions options = sbatch_options_in(description);
  if (last_value(options, "begin") || last_value(options, "hold"))
    refuse(Refusal::wrong_state, "the job stays where it is: it has --begin, or its script has --hold");
  for (const XmlElement given : scheduler_options_in(description)) {
    if (given.trimmed_text() == "--account=" + names.project) given.remove();
  }
  const auto take_out = [&](const char* field, XmlElement element, const std::string& name,
                            std::string_view option) {
    const auto sets_it = [&](XmlElement given) {
      return std::ranges::count(parse_scheduler_option(given.trimmed_text()), option, &SbatchOption::name) >
             0;
    };
    const bool is_sites = element && element.trimmed_text() == name;
    if ((element && !is_sites) || std::ranges::any_of(scheduler_options_in(description), sets_it))
      job.own_names.emplace_back(field);
    if (is_sites) element.remove();
  };
  take_out("partition", description.child("Resources").child("Partition"), names.partition, "partition");
  take_out("project", description.child("JobIdentification").child("JobProject"), names.project, "account");
  take_out("qos", description.child("Resources").child("QualityOfService"), names.qos, "qos");
  job.jsdl = document.root().serialise();
  return job;
}

std::string job_again(ActivityId id, const std::string& document, const std::vector<Activity>& jobs,
                      bool only_failed, JobOptions changes) {
  if (contains(document, password_mask))
    refuse(Refusal::wrong_state, "job {} had a password for staging, which was erased; submit its JSDL again",
           id);
  if (!jobs.empty() && !jobs.front().moved_to.empty())
    refuse(Refusal::wrong_state, "job {} has moved to {}; rerun that", id, jobs.front().moved_to);
  if (!std::ranges::all_of(jobs, &Activity::has_ended))
    refuse(Refusal::wrong_state, "job {} has not ended; wait for it, or cancel it", id);
  const auto has_finished = [](const Activity& job) { return job.state == State::finished; };
  if (only_failed && std::ranges::all_of(jobs, has_finished))
    refuse(Refusal::wrong_state,
           "nothing of job {} has failed or been cancelled; to run it all again, leave out --failed", id);

  const XmlDocument earlier(document);
  const XmlElement description = earlier.root().child("JobDescription");
  remove_holds(description);
  if (only_failed) require_same_finished_rows(description, jobs, changes.table);
  const bool is_array = !jobs.empty() && jobs.front().parent;
  // An array that mended another may have had only some of the indexes that its document names.
  const XmlElement mended = description.child("Mends");
  const bool runs_some = is_array && (only_failed || !is_whole_array(id, jobs) || mended);
  if (mended) mended.remove();
  if (is_array && only_failed) changes.mends = std::to_string(jobs.front().parent.value_or(0));
  if (runs_some && changes.array.empty()) changes.array = indexes_again(jobs, only_failed, description);
  if (!earlier.root().child("Sweep")) keep_array_variables(description, changes);
  if (!changes.script.empty() && !description.child("Application").child("Script"))
    refuse(Refusal::invalid,
           "job {} ran a command, so it has no script to replace; submit the script as a new job", id);
  changes.same_inputs_as = std::to_string(id);
  const std::string made = make_job(changes);
  remove_repeated_options(description, made);
  return with_changes(earlier.root().serialise(), made);
}

}  // namespace besd
