// Writing a job's options as JSDL.
#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/jsdl/job_options.h"
#include "service/formats/xml/document.h"
#include "service/formats/xml/writing.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

std::string exactly(std::string_view tag, Count value) {
  return value == 0 ? "" : wrap(tag, element("jsdl:Exact", std::to_string(value)));
}

// Bytes that XML cannot carry go in base64.
std::string exact_element(const std::string& tag, const std::string& bytes) {
  if (clean_text(bytes) == bytes) return element(tag, bytes);
  return element(tag + R"( besd:encoding="base64")", to_base64(bytes));
}

std::string resource_element(const std::string& text) {
  const Resource resource = parse_resource(text);
  std::string tag = fmt::format(R"(besd:Resource kind="{}")", xml_escaped(resource.kind));
  if (!resource.model.empty()) tag += fmt::format(R"( model="{}")", xml_escaped(resource.model));
  return element(tag, std::to_string(resource.count));
}

// The text is "N", "MODEL:N", or a model alone, which asks for one GPU.
std::string gpu_element(const std::string& text) {
  const bool has_count = contains(text, ":") || parse_number<Count>(text);
  if (has_count) return resource_element("gpu:" + text);
  return resource_element("gpu:" + text + ":1");
}

std::string make_application(const JobOptions& options) {
  // The profile's element is taken by every service, but has no time limit, and needs an executable.
  const bool has_executable = !options.command.empty() && options.script.empty();
  const bool posix = !options.time.empty() || !has_executable;
  const std::string prefix = posix ? "posix:" : "hpcpa:";
  std::string xml = has_executable ? element(prefix + "Executable", options.command[0]) : "";
  for (size_t i = 1; i < options.command.size(); ++i)
    xml += exact_element(prefix + "Argument", options.command[i]);
  xml += if_given(prefix + "Input", options.input_name);
  xml += if_given(prefix + "WorkingDirectory", options.directory);
  for (const auto& variable : options.variables) {
    const size_t equals = variable.find('=');
    if (equals == std::string::npos) fail("--env takes NAME=VALUE, not {}", in_quotes(variable));
    const std::string name = variable.substr(0, equals);
    const std::string value = variable.substr(equals + 1);
    xml += exact_element(fmt::format(R"({}Environment name="{}")", prefix, xml_escaped(name)), value);
  }
  if (!options.time.empty())
    xml += element("posix:WallTimeLimit", std::to_string(parse_time_limit(options.time)));
  xml += if_given(prefix + "UserName", options.account);
  xml = wrap(posix ? "posix:POSIXApplication" : "hpcpa:HPCProfileApplication", xml);
  if (!options.script.empty()) {
    const std::string_view name = split(options.command.at(0), "/").back();
    std::string tag = fmt::format(R"(besd:Script name="{}")", xml_escaped(name));
    const std::string& path = options.script_path;
    if (!path.empty() && clean_text(path) == path) tag += fmt::format(R"( path="{}")", xml_escaped(path));
    xml += exact_element(tag, options.script);
  }
  return options.login ? xml + element("besd:Login", "true") : xml;
}

std::string make_relations(const JobOptions& options) {
  std::string xml = if_given("besd:Array", options.array) + each("besd:DependsOn", options.after) +
                    each(R"(besd:DependsOn anyEnd="true")", options.after_any) +
                    if_given("besd:SameInputsAs", options.same_inputs_as);
  for (const auto& handover : options.handovers) {
    const size_t colon = handover.find(':');
    if (colon == std::string::npos || !parse_number<Count>(handover.substr(0, colon)) ||
        colon + 1 == handover.size())
      fail("{} is not ID:PATH, such as 17:results", in_quotes(handover));
    xml += element(fmt::format(R"(besd:InputFrom activity="{}")", handover.substr(0, colon)),
                   handover.substr(colon + 1));
  }
  return options.held ? xml + element("besd:Held", "true") : xml;
}

}  // namespace

std::string make_resources(const JobOptions& options) {
  std::string xml;
  if (!options.hosts.empty())
    xml += wrap("jsdl:CandidateHosts", each("jsdl:HostName", expand_hostlist(options.hosts)));
  if (options.exclusive) xml += element("jsdl:ExclusiveExecution", "true");
  if (!options.memory.empty()) xml += exactly("jsdl:IndividualPhysicalMemory", parse_size(options.memory));
  xml += exactly("jsdl:TotalCPUCount", options.cpus) + exactly("jsdl:TotalResourceCount", options.nodes);
  for (const auto& gpu : options.gpus) xml += gpu_element(gpu);
  for (const auto& resource : options.resources) xml += resource_element(resource);
  xml += each("besd:Trait", options.traits);
  xml += if_given("besd:Partition", options.partition);
  if (options.requeue) xml += element("besd:Requeue", "true");
  xml += if_given("besd:QualityOfService", options.qos) + if_given("besd:Reservation", options.reservation);
  xml += each("besd:SchedulerOption", options.sbatch_options);
  for (const auto& [tag, count] : {std::pair("besd:Tasks", options.tasks),
                                   {"besd:TasksPerNode", options.tasks_per_node},
                                   {"besd:ProcessorsPerTask", options.cpus_per_task}}) {
    if (count > 0) xml += element(tag, std::to_string(count));
  }
  return wrap("jsdl:Resources", xml);
}

std::string make_job(const JobOptions& options) {
  std::string name = options.name;
  // A script may name itself.
  if (name.empty() && options.script.empty() && !options.command.empty())
    name = split(options.command[0], "/").back();
  const std::string relations = make_relations(options);
  return fmt::format(R"(<jsdl:JobDefinition xmlns:jsdl="{}"
    xmlns:hpcpa="{}"
    xmlns:posix="{}"
    xmlns:besd="{}">
  <jsdl:JobDescription>
    {}
    {}
    {}
  </jsdl:JobDescription>
</jsdl:JobDefinition>)",
                     ns::jsdl, ns::hpcpa, ns::posix, ns::own,
                     wrap("jsdl:JobIdentification",
                          if_given("jsdl:JobName", name) + if_given("jsdl:JobProject", options.project)),
                     wrap("jsdl:Application", make_application(options)),
                     make_resources(options) + (relations.empty() ? "" : "\n    " + relations));
}

}  // namespace besd
