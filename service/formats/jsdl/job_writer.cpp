// Writing a job's options as JSDL.
#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/jsdl/job_writing.h"
#include "service/formats/xml/document.h"
#include "service/formats/xml/writing.h"
#include "service/model/activity/needs_text.h"
#include "service/model/activity/parameter_table.h"

namespace besd {

namespace {

std::string exactly(std::string_view tag, Count value) {
  return value == 0 ? "" : wrap(tag, element("jsdl:Exact", std::to_string(value)));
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
  std::string from_caller;
  for (const auto& variable : options.variables) {
    const size_t equals = variable.find('=');
    if (equals == 0 || variable.empty()) fail("--env takes NAME=VALUE or NAME, not {}", in_quotes(variable));
    if (equals == std::string::npos) {
      from_caller += element("besd:CallerVariable", variable);
      continue;
    }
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
  if (options.login) xml += element("besd:Login", "true");
  if (!options.here.empty()) xml += exact_element("besd:Here", options.here);
  return xml + from_caller;
}

// Empty if the option is not given.
std::string passed_element(const JobOption& option, const JobOptions& options) {
  if (!option.has(JobOption::is_passed_on) || !option.is_given_in(options)) return "";
  const std::string tag = fmt::format("besd:{}", option.element);
  if (const auto* count = std::get_if<unsigned JobOptions::*>(&option.member))
    return element(tag, std::to_string(options.**count));
  return element(tag, options.*std::get<std::string JobOptions::*>(option.member));
}

// The id and the path.
std::pair<std::string, std::string> split_handover(const std::string& text) {
  const bool is_slurms = text.starts_with(local_id_prefix);
  const size_t colon = text.find(':', is_slurms ? local_id_prefix.size() : 0);
  const std::string id = text.substr(0, colon);
  if (colon == std::string::npos || colon + 1 == text.size() ||
      (!is_slurms && !parse_number<Count>(split(id, "@").front())))
    fail("{} is not ID:PATH, such as 17:results", in_quotes(text));
  return {id, text.substr(colon + 1)};
}

std::string data_element(const std::string& text) {
  const size_t equals = text.rfind('=');
  if (equals == std::string::npos) fail("{} is not NAME=ID", in_quotes(text));
  return element(fmt::format(R"(besd:Data name="{}")", xml_escaped(text.substr(0, equals))),
                 text.substr(equals + 1));
}

// Beside a table, a limit such as "%4" needs no indexes.
std::string indexes_in(const JobOptions& options) {
  if (options.table.empty() || !options.array.starts_with('%')) return options.array;
  return fmt::format("1-{}{}", ParameterTable::parse(options.table).rows.size(), options.array);
}

std::string make_relations(const JobOptions& options) {
  std::string xml = if_given("besd:Array", indexes_in(options)) + each("besd:DependsOn", options.after) +
                    each(R"(besd:DependsOn anyEnd="true")", options.after_any) +
                    if_given("besd:SameInputsAs", options.same_inputs_as) +
                    if_given("besd:Mends", options.mends) + if_given("besd:Each", options.table) +
                    if_given("besd:Retries", options.retries);
  if (!options.retries.empty() && !parse_number<Count>(options.retries))
    fail("{} is not a whole number of 0 or more", in_quotes(options.retries));
  for (const auto& data : options.data) xml += data_element(data);
  for (const auto& handover : options.handovers) {
    const auto [id, path] = split_handover(handover);
    xml += element(fmt::format(R"(besd:InputFrom activity="{}")", xml_escaped(id)), path);
  }
  if (options.notifies) xml += element("besd:Notify", "true");
  return options.held ? xml + element("besd:Held", "true") : xml;
}

}  // namespace

std::string exact_element(const std::string& tag, const std::string& bytes) {
  if (clean_text(bytes) == bytes) return element(tag, bytes);
  return element(tag + R"( besd:encoding="base64")", to_base64(bytes));
}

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
  xml += each("besd:SchedulerOption", options.sbatch_options);
  for (const JobOption& option : job_options()) xml += passed_element(option, options);
  return wrap("jsdl:Resources", xml);
}

void replace_ids(JobOptions& options, const std::function<std::string(const std::string&)>& own_id) {
  for (Strings* ids : {&options.after, &options.after_any})
    std::ranges::transform(*ids, ids->begin(), own_id);
  for (std::string& handover : options.handovers) {
    const auto [id, path] = split_handover(handover);
    handover = own_id(id) + ":" + path;
  }
}

JobChanges changes_in(const JobOptions& options) {
  JobChanges changes{.name = unless_empty(options.name), .partition = unless_empty(options.partition)};
  if (!options.time.empty()) changes.wall_seconds = parse_time_limit(options.time);
  if (!options.memory.empty()) changes.memory_per_node = parse_size(options.memory);
  return changes;
}

JobOptions options_for(const JobChanges& changes) {
  JobOptions options{.name = changes.name.value_or(""), .partition = changes.partition.value_or("")};
  if (changes.wall_seconds) options.time = fmt::format("{}s", *changes.wall_seconds);
  if (changes.memory_per_node) options.memory = fmt::format("{}B", *changes.memory_per_node);
  return options;
}

std::string make_job(const JobOptions& options) {
  std::string name = options.name;
  // A script may name itself.
  const bool has_other_name = std::ranges::any_of(
      options.sbatch_options, [](const std::string& option) { return option.starts_with("--job-name="); });
  if (name.empty() && !has_other_name && options.script.empty() && !options.command.empty())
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
