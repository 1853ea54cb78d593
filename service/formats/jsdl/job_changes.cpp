// Laying options over a job's JSDL.
#include <algorithm>

#include "common/failure.h"
#include "service/formats/jsdl/job_writing.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/sbatch/typed_request.h"

namespace besd {

namespace {

// The order that the schemas give to each parent's children. Any other element comes last.
size_t schema_position(XmlElement element) {
  static const auto order = words(
      "JobDescription JobIdentification Application Resources DataStaging JobName Description JobAnnotation "
      "JobProject ApplicationName "
      "ApplicationVersion Executable Argument Input Output Error WorkingDirectory Environment WallTimeLimit "
      "FileSizeLimit "
      "CoreDumpLimit DataSegmentLimit LockedMemoryLimit MemoryLimit OpenDescriptorsLimit PipeSizeLimit "
      "StackSizeLimit "
      "CPUTimeLimit ProcessCountLimit VirtualMemoryLimit ThreadCountLimit UserName GroupName CandidateHosts "
      "FileSystem "
      "ExclusiveExecution OperatingSystem CPUArchitecture IndividualCPUSpeed IndividualCPUTime "
      "IndividualCPUCount "
      "IndividualNetworkBandwidth IndividualPhysicalMemory IndividualVirtualMemory IndividualDiskSpace "
      "TotalCPUTime "
      "TotalCPUCount TotalPhysicalMemory TotalVirtualMemory TotalDiskSpace TotalResourceCount");
  return std::ranges::find(order, element.name()) - order.begin();
}

bool is_section(XmlElement element) {
  return contains(
      Strings{"JobDescription", "JobIdentification", "Application", "POSIXApplication", "Resources"},
      element.name());
}

bool holds_something(XmlElement element) {
  return !is_section(element) || std::ranges::any_of(element.children(), holds_something);
}

bool is_replaced_by(XmlElement old, XmlElement change) {
  const auto both_among = [&](const Strings& names) {
    return contains(names, old.name()) && contains(names, change.name());
  };
  if (both_among({"IndividualPhysicalMemory", "TotalPhysicalMemory", "MemoryPerProcessor"})) return true;
  // The processors may be counted in all or by the task, but not in both ways.
  const bool crosses_counts = (old.name() == "TotalCPUCount") != (change.name() == "TotalCPUCount");
  if (crosses_counts && both_among({"TotalCPUCount", "Tasks", "TasksPerNode", "ProcessorsPerTask"}))
    return true;
  // The service lets a later option override an earlier option.
  if (old.name() != change.name() || old.name() == "SchedulerOption") return false;
  if (old.name() == "InputFrom") return old.trimmed_text() == change.trimmed_text();
  if (old.name() == "CallerVariable") return false;
  if (old.name() == "Environment" || old.name() == "Data")
    return old.attribute("name") == change.attribute("name");
  return old.name() != "Resource" || old.attribute("kind") == change.attribute("kind");
}

// A job may have several application elements. What is new goes into the POSIX element, and the other
// elements must not disagree.
void remove_replaced(XmlElement section, XmlElement changes) {
  for (const XmlElement old : section.children()) {
    const auto replaces = [&](XmlElement change) {
      return !is_section(change) && is_replaced_by(old, change);
    };
    if (std::ranges::any_of(changes.children(), replaces)) {
      old.remove();
    } else if (old.name().ends_with("Application") && section.name() == "Application") {
      remove_replaced(old, changes.child("POSIXApplication"));
    }
  }
}

// The names of the sbatch options that an element of jsdl:Resources passes on.
Strings options_passed_by(XmlElement element) {
  Strings names;
  const JobOption* known = option_of_element(element.name());
  if (known != nullptr && known->has(JobOption::is_passed_on)) names.emplace_back(known->sbatch);
  if (element.name() != "SchedulerOption") return names;
  for (const SbatchOption& option : parse_scheduler_option(element.trimmed_text()))
    names.push_back(option.name);
  return names;
}

// A job's own element overrides an option of sbatch, so an old element must make way for a new option.
void remove_overriding(XmlElement section, const std::string& option) {
  for (const XmlElement old : section.children()) {
    const JobOption* own = option_of_element(old.name());
    if (own == nullptr) {
      remove_overriding(old, option);
    } else if (!own->has(JobOption::is_passed_on) && element_overrides(own->sbatch, option)) {
      old.remove();
    }
  }
}

// An old value would override the caller's variable of that name.
void remove_old_variable(XmlElement section, const std::string& name) {
  for (const XmlElement old : section.children()) {
    const bool has_value = old.name() == "Environment" && old.attribute("name") == name;
    if (has_value || (old.name() == "CallerVariable" && old.trimmed_text() == name)) {
      old.remove();
    } else {
      remove_old_variable(old, name);
    }
  }
}

void make_way_for(XmlElement description, XmlElement changes) {
  for (const XmlElement change : changes.child("Resources").children()) {
    for (const auto& option : options_passed_by(change)) remove_overriding(description, option);
  }
  for (const XmlElement change : changes.child("Application").children()) {
    if (change.name() == "CallerVariable")
      remove_old_variable(description.child("Application"), change.trimmed_text());
  }
}

void lay_over(XmlElement section, XmlElement changes) {
  remove_replaced(section, changes);
  for (const XmlElement change : changes.children()) {
    if (!holds_something(change)) continue;
    if (const XmlElement own = section.child(change.name()); own && is_section(change)) {
      lay_over(own, change);
      continue;
    }
    const std::vector<XmlElement> siblings = section.children();
    const auto later = std::ranges::find_if(
        siblings, [&](XmlElement sibling) { return schema_position(sibling) > schema_position(change); });
    section.insert_copy(change, later != siblings.end() ? *later : XmlElement());
  }
}

// Several jobs can each give a part of one folder. A new source for the folder must not silently stand for
// all the old sources.
void refuse_loss_of_sources(XmlElement description, XmlElement changes) {
  std::map<std::string, int> lost;
  for (const XmlElement old : description.children()) {
    if (old.name() == "InputFrom") ++lost[old.trimmed_text()];
  }
  Strings changed;
  for (const XmlElement change : changes.children()) {
    if (change.name() == "InputFrom") --lost[changed.emplace_back(change.trimmed_text())];
  }
  for (const auto& path : changed) {
    if (lost[path] > 0)
      fail("the job takes {} from several jobs; name each one that it is to come from", in_quotes(path));
  }
}

void remove_all_replaced(XmlElement section, XmlElement changes) {
  remove_replaced(section, changes);
  for (const XmlElement change : changes.children()) {
    const XmlElement own = section.child(change.name());
    if (own && is_section(change)) remove_all_replaced(own, change);
  }
}

// A sweep would put its own value in place of the option's value. The option changes something swept if the
// sweep cannot do without the replaced elements.
void refuse_change_of_swept(const XmlDocument& job, XmlElement changes) {
  const XmlDocument trial = job.copy();
  if (!job.root().child("Sweep") || read_job(trial.root()).sweep_size == 0) return;
  remove_all_replaced(trial.root(), changes);
  if (read_job(trial.root()).sweep_size == 0)
    fail(
        "the job's sweep sets what one of these options would change; edit its JSDL, which bes show prints, "
        "and submit that");
}

}  // namespace

std::string with_changes(const std::string& job, const std::string& changes) {
  const XmlDocument document(job);
  const XmlDocument wanted(changes);
  refuse_change_of_swept(document, wanted.root());
  refuse_loss_of_sources(document.root().child("JobDescription"), wanted.root().child("JobDescription"));
  make_way_for(document.root().child("JobDescription"), wanted.root().child("JobDescription"));
  lay_over(document.root(), wanted.root());
  return document.root().serialise();
}

}  // namespace besd
