#include "service/model/activity/validation.h"

#include <algorithm>
#include <set>

#include <fmt/format.h>

#include "service/model/activity/array_indexes.h"
#include "service/model/activity/data_set.h"
#include "service/model/activity/parameter_table.h"
#include "service/model/activity/staging_rules.h"

namespace besd {

namespace {

// Names and projects go into every listing.
constexpr size_t longest_label = 1024;
constexpr size_t most_projects = 100;
constexpr size_t longest_path = 4096;
constexpr size_t most_resources_or_traits = 256;
constexpr Count most_retries = 20;

void validate_label(const std::string& field, const std::string& label, Findings& findings) {
  if (label.size() > longest_label)
    findings.add_about(field, Finding::invalid, fmt::format("it is longer than {} bytes", longest_label));
}

// The system would cut the text off at the zero byte.
void forbid_zero_byte(const std::string& field, const std::string& text, Findings& findings) {
  if (text.find('\0') != std::string::npos)
    findings.add_about(field, Finding::invalid, "it holds a zero byte");
}

void validate_program(const JobSpec& spec, Findings& findings) {
  forbid_zero_byte("executable", spec.executable, findings);
  forbid_zero_byte("working_directory", spec.working_directory, findings);
  if (spec.working_directory.size() > longest_path)
    findings.add_about("working_directory", Finding::invalid,
                       fmt::format("it is longer than {} bytes", longest_path));
  forbid_zero_byte("input", spec.input, findings);
  forbid_zero_byte("name", spec.name + spec.script_name, findings);
  forbid_zero_byte("output", spec.output, findings);
  forbid_zero_byte("error", spec.error, findings);
  for (size_t i = 0; i < spec.arguments.size(); ++i)
    forbid_zero_byte(fmt::format("arguments.{}", i), spec.arguments[i], findings);
  for (const auto& [name, value] : spec.environment) {
    const std::string field = "environment." + name;
    if (name.empty() || contains(name, "="))
      findings.add_about(field, Finding::invalid, "it needs a name, with no '=' in it");
    forbid_zero_byte(field, name + value, findings);
  }
}

void validate_limits(const JobSpec& spec, Findings& findings) {
  for (const auto* limits : {&spec.limits, &spec.caller.limits}) {
    for (const auto& [name, value] : *limits) {
      if (!limit_resources().contains(name))
        findings.add_about("limits." + name, Finding::unsupported,
                           in_quotes(name) + " is not one of prlimit's limits");
    }
  }
  if (spec.wall_seconds == 0U || spec.wall_seconds > longest_wall_seconds) {
    findings.add_about("wall_seconds", Finding::invalid,
                       fmt::format("it must be from 1 to {}", longest_wall_seconds));
  }
}

void validate_parallel(const JobSpec& spec, Findings& findings) {
  static const Strings variations{"mpi",      "gridmpi",  "intelmpi", "lam-mpi",  "mpich1", "mpich2",
                                  "mpich-gm", "mpich-mx", "mvapich",  "mvapich2", "openmpi"};
  if (spec.parallel_variation.empty() || contains(variations, lower(spec.parallel_variation))) return;
  findings.add_about("parallel_variation", Finding::unsupported,
                     in_quotes(spec.parallel_variation) + " is not a variation of MPI");
}

// A malformed URI is never quoted, since a password in it cannot be told from the rest.
void validate_uri(const std::string& field, const std::string& text, Findings& findings) {
  if (text.empty()) return;
  const Uri uri = parse_staging_uri(text);
  if (!contains(supported_schemes(), uri.scheme)) {
    std::string which = in_quotes(uri.scheme);
    if (uri.problem.empty() || !contains(text, "@")) which = "of " + in_quotes(uri.without_password);
    findings.add_about(
        field, Finding::unsupported,
        fmt::format("the URI scheme {} is not one of: {}", which, join(supported_schemes(), ", ")));
  } else if (!uri.problem.empty()) {
    findings.add_about(field, Finding::invalid, uri.problem);
  } else if (uri.password) {
    findings.add_about(field, Finding::invalid, "a password must be given apart, so that it is never stored");
  }
}

bool can_honour_creation(Creation creation, const std::string& target_scheme) {
  if (target_scheme == "scp") return creation == Creation::overwrite;
  return creation != Creation::append || !target_scheme.starts_with("http");
}

void validate_transfer(const std::string& field, const Transfer& transfer, Findings& findings) {
  if (!stays_inside_folder(transfer.file)) {
    findings.add_about(
        field + ".file", Finding::invalid,
        fmt::format("the FileName {} must name a file inside the job's folder", in_quotes(transfer.file)));
  }
  forbid_zero_byte(field, transfer.file + transfer.source + transfer.target, findings);
  validate_uri(field + ".source", transfer.source, findings);
  validate_uri(field + ".target", transfer.target, findings);
  const std::string scheme = parse_staging_uri(transfer.target).scheme;
  if (!can_honour_creation(transfer.creation, scheme)) {
    findings.add_about(field, Finding::unsupported,
                       fmt::format("CreationFlag {} cannot be honoured for a Target over {}",
                                   name_of(transfer.creation), scheme));
  }
}

void validate_files(const JobSpec& spec, Findings& findings) {
  for (size_t i = 0; i < spec.transfers.size(); ++i)
    validate_transfer(fmt::format("transfers.{}", i), spec.transfers[i], findings);
  for (size_t i = 0; i < spec.awaited_files.size(); ++i) {
    const std::string field = fmt::format("awaited_files.{}", i);
    if (!stays_inside_folder(spec.awaited_files[i]))
      findings.add_about(field, Finding::invalid, "it must name a file inside the job's folder");
    forbid_zero_byte(field, spec.awaited_files[i], findings);
  }
}

void validate_data(const JobSpec& spec, Findings& findings) {
  constexpr size_t most_data = 1000;
  if (spec.data.size() > most_data)
    return findings.add_about("data", Finding::invalid,
                              fmt::format("a job may name at most {}; give their folder", most_data));
  std::set<std::string> names;
  for (const DataLink& link : spec.data) {
    if (!is_plain_path(link.name))
      findings.add_about("data", Finding::invalid,
                         in_quotes(link.name) + " is no name inside the job's folder");
    if (!is_data_id(link.id))
      findings.add_about("data", Finding::invalid, in_quotes(link.id) + " is not 32 digits from 0 to f");
    if (!names.insert(link.name + "/").second)
      findings.add_about("data", Finding::invalid, in_quotes(link.name) + " is named twice");
  }
  const auto outer = std::ranges::adjacent_find(
      names, [](const std::string& name, const std::string& next) { return next.starts_with(name); });
  if (outer != names.end())
    findings.add_about("data", Finding::invalid, in_quotes(*outer) + " holds other data of the same job");
}

void validate_table(const JobSpec& spec, Findings& findings) {
  if (spec.table.empty()) return;
  try {
    for (const auto& name : ParameterTable::parse(spec.table).names) {
      if (spec.environment.contains(name) || contains(spec.caller_variables, name))
        findings.add_about("table", Finding::invalid,
                           fmt::format("the job has another variable called {}; rename one of them", name));
    }
  } catch (const std::runtime_error& error) {
    findings.add_about("table", Finding::invalid, error.what());
  }
}

void validate_script(const JobSpec& spec, Findings& findings) {
  constexpr size_t longest_script = 1 << 20;
  if (spec.script.empty()) return;
  forbid_zero_byte("script", spec.script, findings);
  if (!spec.script.starts_with("#!"))
    findings.add_about(
        "script", Finding::invalid,
        "it must start with #! and an interpreter, such as #!/bin/bash, and be saved as UTF-8");
  if (spec.script.size() > longest_script)
    findings.add_about("script", Finding::invalid, "it is longer than 1 MiB; send its data as an input");
  if (!spec.executable.empty() || !spec.application.empty())
    findings.add_about("script", Finding::invalid, "a job has either a script or an executable");
}

void validate_submit_directory(const JobSpec& spec, Findings& findings) {
  const std::string& directory = spec.submit_directory;
  forbid_zero_byte("submit_directory", directory + spec.script_path + spec.caller.folder_entry, findings);
  if (!directory.empty() && !directory.starts_with('/'))
    findings.add_about("submit_directory", Finding::invalid, "it must be a whole path, which starts with /");
}

void validate_relations(const JobSpec& spec, Findings& findings) {
  constexpr size_t most_relations = 10'000;
  if (spec.dependencies.size() + spec.handovers.size() > most_relations)
    findings.add_about("job", Finding::invalid,
                       fmt::format("it names other jobs more than {} times", most_relations));
  if (spec.retries > most_retries)
    findings.add_about("retries", Finding::invalid, fmt::format("it must be from 0 to {}", most_retries));
  if (spec.mends != 0 && spec.array.empty())
    findings.add_about("mends", Finding::invalid, "only an array can mend an array; give its indexes");
  if (spec.starts_held && !spec.has_program() && spec.application.empty())
    findings.add_about("job", Finding::invalid, "a hold stops only a program, and this job has none");
  for (size_t i = 0; i < spec.handovers.size(); ++i) {
    const std::string field = fmt::format("handovers.{}", i);
    const std::string& pattern = spec.handovers[i].pattern;
    if (!pattern.empty() && pattern != "." && !stays_inside_folder(pattern))
      findings.add_about(field, Finding::invalid, "it must name files inside that job's working directory");
    forbid_zero_byte(field, pattern, findings);
  }
  try {
    if (!spec.array.empty()) ArrayIndexes::parse(spec.array);
  } catch (const std::runtime_error& error) {
    findings.add_about("array", Finding::invalid, error.what());
  }
}

bool has_work(const JobSpec& spec) {
  if (spec.has_program() || !spec.application.empty() || !spec.handovers.empty()) return true;
  return std::ranges::any_of(spec.transfers, [](const Transfer& transfer) {
    return !transfer.source.empty() || !transfer.target.empty();
  });
}

}  // namespace

void validate_needs(const Requirements& needs, Findings& findings) {
  const bool counts_none = needs.processors == 0U || needs.processors_per_node == 0U || needs.nodes == 0U ||
                           needs.processors_per_task == 0;
  if (counts_none)
    findings.add_about("needs", Finding::invalid, "a number of processors or nodes must be 1 or more");
  if (needs.resources.size() > most_resources_or_traits || needs.traits.size() > most_resources_or_traits) {
    findings.add_about(
        "needs", Finding::invalid,
        fmt::format("a job may name at most {} resources and as many traits", most_resources_or_traits));
  }
  for (size_t i = 0; i < needs.resources.size(); ++i) {
    if (needs.resources[i].kind.empty())
      findings.add_about(fmt::format("needs.resources.{}", i), Finding::invalid, "it needs a kind");
  }
  for (size_t i = 0; i < needs.traits.size(); ++i) {
    if (needs.traits[i].empty())
      findings.add_about(fmt::format("needs.traits.{}", i), Finding::invalid, "it is empty");
  }
}

void validate_changes(const JobChanges& changes, Findings& findings) {
  if (!changes.name && !changes.partition && !changes.wall_seconds && !changes.memory_per_node)
    findings.add_about("changes", Finding::invalid, "give a time, a memory, a partition or a name");
  for (const auto& [field, text] : {std::pair("name", changes.name), {"partition", changes.partition}}) {
    if (text && trim(*text).empty()) findings.add_about(field, Finding::invalid, "it is empty");
    validate_label(field, text.value_or(""), findings);
  }
  if (changes.memory_per_node == 0U)
    findings.add_about("memory", Finding::invalid, "it must be 1 byte or more");
  validate_limits({.wall_seconds = changes.wall_seconds}, findings);
}

void validate_job(const JobSpec& spec, Findings& findings) {
  validate_label("name", spec.name, findings);
  if (spec.projects.size() > most_projects)
    findings.add_about("job", Finding::invalid, fmt::format("it has more than {} projects", most_projects));
  for (size_t i = 0; i < spec.projects.size(); ++i)
    validate_label(fmt::format("projects.{}", i), spec.projects[i], findings);
  validate_label("needs", spec.quality_of_service, findings);
  validate_program(spec, findings);
  validate_script(spec, findings);
  validate_submit_directory(spec, findings);
  validate_relations(spec, findings);
  validate_limits(spec, findings);
  validate_parallel(spec, findings);
  validate_needs(spec.needs, findings);
  validate_files(spec, findings);
  validate_data(spec, findings);
  validate_table(spec, findings);
  // Another finding is most likely the reason why nothing was read.
  if (!has_work(spec) && !findings.forbid_the_job())
    findings.add_about("job", Finding::invalid,
                       "the job has no Executable, ApplicationName or file to stage");
}

}  // namespace besd
