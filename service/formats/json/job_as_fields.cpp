// A job that has been read from JSDL, put back into the fields of a JSON request.
#include "dynattrs/model/hostlist.h"
#include "service/formats/json/job_json.h"

namespace besd {

namespace {

void add_program(Json& out, const JobSpec& spec) {
  if (!spec.script.empty()) {
    out["script"] = spec.script;
    put(out, "scriptName", unless_empty(spec.script_name));
    if (!spec.arguments.empty()) out["arguments"] = spec.arguments;
  } else if (!spec.executable.empty()) {
    Strings command{spec.executable};
    command.insert(command.end(), spec.arguments.begin(), spec.arguments.end());
    out["command"] = command;
  }
  put(out, "account", unless_empty(spec.user_name));
  put(out, "chdir", unless_empty(spec.working_directory));
  put(out, "stdinFile", unless_empty(spec.input));
  if (!spec.environment.empty()) out["env"] = spec.environment;
  put(out, "here", unless_empty(spec.submit_directory));
  if (spec.login) out["login"] = true;
}

void add_needs(Json& out, const Requirements& needs) {
  put(out, "cpus", needs.processors);
  put(out, "nodes", needs.nodes);
  put(out, "mem", needs.memory_per_node);
  if (needs.memory_per_node && *needs.memory_per_node < least_memory_as_number)
    out["mem"] = std::to_string(*needs.memory_per_node) + "B";
  put(out, "partition", unless_empty(needs.partition));
  if (!needs.hosts.empty()) out["hosts"] = compress_hostlist(needs.hosts);
  if (!needs.traits.empty()) out["trait"] = needs.traits;
  if (needs.exclusive) out["exclusive"] = true;
  for (const Resource& resource : needs.resources) {
    const std::string count = std::to_string(resource.count);
    const std::string amount = resource.model.empty() ? count : resource.model + ":" + count;
    if (resource.kind == "gpu") {
      out["gpu"].push_back(amount);
    } else {
      out["resource"].push_back(resource.kind + ":" + amount);
    }
  }
}

// Some scheduler options have fields of their own.
void add_scheduler_option(Json& out, const std::string& option) {
  for (const JobOption& known : job_options()) {
    const std::string start = fmt::format("--{}=", known.sbatch);
    if (!known.has(JobOption::is_passed_on) || !option.starts_with(start) || option == start) continue;
    const std::string value = option.substr(start.size());
    const auto count = parse_number<unsigned>(value);
    const bool takes_count = std::holds_alternative<unsigned JobOptions::*>(known.member);
    if (takes_count && !count) break;
    out[known.field] = takes_count ? Json(*count) : Json(value);
    return;
  }
  out["sbatch"].push_back(option);
}

void add_relations(Json& out, const JobSpec& spec) {
  put(out, "array", unless_empty(spec.array));
  if (spec.starts_held) out["hold"] = true;
  if (spec.notifies) out["notify"] = true;
  if (spec.retries > 0) out["retries"] = spec.retries;
  if (spec.mends != 0) out["mends"] = spec.mends;
  put(out, "each", unless_empty(spec.table));
  for (const DataLink& link : spec.data) out["data"].push_back(link.name + "=" + link.id);
  for (const Dependency& dependency : spec.dependencies)
    out[dependency.must_finish ? "after" : "afterAny"].push_back(dependency.after);
  for (const Handover& handover : spec.handovers) {
    if (handover.pattern.empty()) {
      out["sameInputsAs"] = handover.from;
    } else {
      out["inFrom"].push_back(std::to_string(handover.from) + ":" + handover.pattern);
    }
  }
}

}  // namespace

Json job_request_json(const JobSpec& spec) {
  Json out = Json::object();
  put(out, "name", unless_empty(spec.name));
  if (!spec.projects.empty()) out["project"] = spec.projects.front();
  add_program(out, spec);
  add_needs(out, spec.needs);
  put(out, "time", spec.wall_seconds);
  if (spec.requeue) out["requeue"] = true;
  for (const auto& option : spec.scheduler_options) add_scheduler_option(out, option);
  add_relations(out, spec);
  return out;
}

}  // namespace besd
