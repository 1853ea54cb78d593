// HPCProfileApplication, POSIXApplication and SPMDApplication. Where a job has several of these elements, the
// elements must agree.
#include <fmt/format.h>

#include "common/bytes.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

constexpr Count most_processes = 10'000'000;

void read_variable(XmlElement element, JobReading& reading) {
  const std::string name = element.attribute("name").value_or("");
  reading.findings.read_from(element, "environment." + name);
  const std::string value = exact_bytes(element, reading.findings);
  const std::string& first_value = reading.spec.environment.try_emplace(name, value).first->second;
  if (first_value != value) reading.findings.invalid(element, in_quotes(name) + " is given two values");
}

bool read_limit(XmlElement element, JobReading& reading) {
  static const std::map<std::string_view, const char*> process_limits{
      {"FileSizeLimit", "fsize"},       {"CoreDumpLimit", "core"},          {"DataSegmentLimit", "data"},
      {"LockedMemoryLimit", "memlock"}, {"OpenDescriptorsLimit", "nofile"}, {"StackSizeLimit", "stack"},
      {"CPUTimeLimit", "cpu"},          {"ProcessCountLimit", "nproc"},     {"VirtualMemoryLimit", "as"}};
  JobSpec& spec = reading.spec;
  if (const auto limit = process_limits.find(element.name()); limit != process_limits.end()) {
    if (const auto value = reading.findings.whole_number(element, 0))
      spec.tighten_limit(limit->second, *value);
  } else if (element.name() == "WallTimeLimit") {
    if (const auto value = reading.findings.whole_number(element, 1))
      spec.wall_seconds = std::min(*value, spec.wall_seconds.value_or(longest_wall_seconds));
  } else if (element.name() == "MemoryLimit") {
    // A job is held to the memory that it is given, so the limit is a request unless the job requests memory
    // itself.
    const auto value = reading.findings.whole_number(element, 1);
    if (value && value < spec.needs.memory_per_node)
      reading.findings.unsupported(element, "a limit below IndividualPhysicalMemory cannot be honoured");
    if (!spec.needs.memory_per_node) spec.needs.memory_per_node = value;
  } else if (element.name() == "PipeSizeLimit" || element.name() == "ThreadCountLimit") {
    reading.findings.unsupported(element, "Linux has no such limit for a job");
  } else {
    return false;
  }
  return true;
}

// NumberOfProcesses and ThreadsPerProcess may be empty, and stand for a count of the resources.
MaybeCount parallel_count(XmlElement element, const char* attribute, Count actual, XmlFindings& findings) {
  if (!element) return std::nullopt;
  if (parse_boolean(element.attribute(attribute).value_or("")) == true && element.trimmed_text().empty())
    return actual;
  const auto count = findings.whole_number(element, 1);
  if (count > most_processes) findings.invalid(element, fmt::format("it is above {}", most_processes));
  return count > most_processes ? std::nullopt : count;
}

void read_parallel(XmlElement application, JobReading& reading) {
  JobSpec& spec = reading.spec;
  Requirements& needs = spec.needs;
  XmlFindings& findings = reading.findings;
  const XmlElement variation = application.child("SPMDVariation");
  const std::string uri = variation.trimmed_text();
  spec.parallel_variation = uri.empty() ? "MPI" : uri.substr(uri.rfind('/') + 1);
  findings.read_from(variation ? variation : application, "parallel_variation");
  // With a slash at its end, the URI names no variation, and must not pass for a serial job.
  if (spec.parallel_variation.empty()) spec.parallel_variation = uri;

  const Count threads = parallel_count(application.child("ThreadsPerProcess"), "actualindividualcpucount",
                                       needs.processors_per_node.value_or(1), findings)
                            .value_or(1);
  const auto per_host = parallel_count(application.child("ProcessesPerHost"), "", 1, findings);
  const Count by_resources = per_host && needs.nodes
                                 ? *per_host * *needs.nodes
                                 : std::max(per_host.value_or(1), needs.total_processors() / threads);
  spec.parallel_processes = parallel_count(application.child("NumberOfProcesses"), "actualtotalcpucount",
                                           needs.total_processors(), findings)
                                .value_or(by_resources);
  const Count wanted = spec.parallel_processes * threads;
  const bool sized = needs.processors || (needs.nodes && needs.processors_per_node);
  const bool too_few_in_all = sized && needs.total_processors() < wanted;
  const bool too_few_on_each =
      per_host && needs.processors_per_node && *needs.processors_per_node < *per_host * threads;
  if (too_few_in_all || too_few_on_each) {
    findings.invalid(application, "its processes and threads need more processors than Resources asks for");
  }
  needs.processors_per_task = threads;
  if (!sized) needs.processors = wanted;
  if (per_host && !needs.processors_per_node)
    needs.processors_per_node = std::min(*per_host, spec.parallel_processes) * threads;
}

void read_program(XmlElement application, JobReading& reading) {
  static const std::map<std::string_view, std::string JobSpec::*> texts{
      {"Executable", &JobSpec::executable},
      {"Input", &JobSpec::input},
      {"Output", &JobSpec::output},
      {"Error", &JobSpec::error},
      {"WorkingDirectory", &JobSpec::working_directory},
      {"UserName", &JobSpec::user_name},
      {"GroupName", &JobSpec::group_name}};
  static const Strings parallel{"NumberOfProcesses", "ProcessesPerHost", "ThreadsPerProcess",
                                "SPMDVariation"};
  const bool is_parallel = application.name() == "SPMDApplication";
  Strings arguments;
  for (const XmlElement child : application.children()) {
    const bool standard =
        in_space(child, ns::posix) || in_space(child, ns::hpcpa) || in_space(child, ns::spmd);
    const std::string_view name = standard ? child.name() : "";
    if (standard && child.attribute("filesystemName"))
      reading.findings.unsupported(child, "named file systems (filesystemName) are not supported");
    if (const auto text = texts.find(name); text != texts.end()) {
      reading.findings.text_once(child, reading.spec.*text->second);
    } else if (name == "Argument") {
      reading.findings.read_from(child, fmt::format("arguments.{}", arguments.size()));
      arguments.push_back(exact_bytes(child, reading.findings));
    } else if (name == "Environment") {
      read_variable(child, reading);
    } else if (is_parallel && contains(parallel, name)) {
      continue;  // read_parallel takes these elements together.
    } else if (!standard || !read_limit(child, reading)) {
      reading.findings.unread(child);
    }
  }
  if (!arguments.empty() && !reading.spec.arguments.empty() && arguments != reading.spec.arguments) {
    reading.findings.invalid(application, "its arguments differ from those of the other application element");
  }
  if (!arguments.empty()) reading.spec.arguments = std::move(arguments);
  if (is_parallel) read_parallel(application, reading);
}

void read_script(XmlElement element, JobReading& reading) {
  JobSpec& spec = reading.spec;
  if (!spec.script.empty()) reading.findings.invalid(element, "a job has only one");
  reading.findings.read_from(element, "script");
  spec.script = exact_bytes(element, reading.findings);
  // XML is often laid out with the text on a new line.
  spec.script.erase(0, spec.script.find_first_not_of(" \t\r\n"));
  spec.script_name = element.attribute("name").value_or("");
  if (spec.script.empty()) reading.findings.invalid(element, "it is empty");
}

void read_here(XmlElement here, XmlElement application, JobReading& reading) {
  JobSpec& spec = reading.spec;
  if (!spec.submit_directory.empty()) reading.findings.invalid(here, "a job has only one");
  reading.findings.read_from(here, "submit_directory");
  spec.submit_directory = exact_bytes(here, reading.findings);
  if (spec.submit_directory.empty()) reading.findings.invalid(here, "it needs the path of a folder");
  if (const XmlElement script = application.child("Script"))
    spec.script_path = script.attribute("path").value_or("");
}

bool is_program(XmlElement element) {
  return (in_space(element, ns::posix) && element.name() == "POSIXApplication") ||
         (in_space(element, ns::hpcpa) && element.name() == "HPCProfileApplication") ||
         (in_space(element, ns::spmd) && element.name() == "SPMDApplication");
}

}  // namespace

std::string exact_bytes(XmlElement element, XmlFindings& findings) {
  if (!element.children().empty()) findings.invalid(element, "it must hold only text");
  const auto encoding = element.attribute("encoding");
  if (!same_ignoring_case(encoding.value_or(""), "base64")) {
    if (element.has_attribute_in(ns::own, "encoding"))
      findings.invalid(element, fmt::format("its besd:encoding is {}, and only base64 is known",
                                            in_quotes(encoding.value_or(""))));
    return element.text();
  }
  const auto bytes = from_base64(element.trimmed_text());
  if (!bytes) findings.invalid(element, "it is not base64");
  return bytes.value_or("");
}

void read_application(XmlElement application, JobReading& reading) {
  JobSpec& spec = reading.spec;
  XmlElement program;
  std::vector<XmlElement> others;
  for (const XmlElement child : application.children()) {
    const std::string_view name = in_space(child, ns::jsdl) ? child.name() : "";
    if (name == "ApplicationName") {
      reading.findings.text_once(child, spec.application);
    } else if (name == "ApplicationVersion") {
      reading.findings.text_once(child, spec.application_version);
    } else if (child.is(ns::own, "Script")) {
      read_script(child, reading);
    } else if (child.is(ns::own, "Login")) {
      spec.login = child.trimmed_text().empty() || reading.findings.boolean(child).value_or(false);
    } else if (child.is(ns::own, "Here")) {
      read_here(child, application, reading);
    } else if (child.is(ns::own, "CallerVariable")) {
      reading.findings.read_from(child, "caller_variables");
      spec.caller_variables.push_back(child.trimmed_text());
    } else if (is_program(child)) {
      program = child;
      read_program(child, reading);
    } else if (name != "Description") {
      others.push_back(child);
    }
  }
  const bool runnable = spec.has_program() || !spec.application.empty();
  for (const XmlElement other : others) {
    if (runnable) {
      reading.findings.unread(other);
    } else {
      reading.findings.unsupported(other,
                                   "this kind of application is not supported, and the job has no other");
    }
  }
  if (!runnable && program)
    reading.findings.invalid(program, "it has no Executable, and the job has no ApplicationName");
}

}  // namespace besd
