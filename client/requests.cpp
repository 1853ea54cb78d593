#include "client/requests.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/failure.h"
#include "dynattrs/model/hostlist.h"
#include "service/formats/xml/document.h"
#include "service/model/activity/needs_text.h"

namespace besd {

namespace {

std::string wrap(std::string_view tag, std::string_view xml) {
  const std::string_view name = tag.substr(0, tag.find(' '));  // Attributes may follow it.
  return fmt::format("<{}>{}</{}>", tag, xml, name);
}

std::string if_given(std::string_view tag, const std::string& text) {
  return text.empty() ? "" : element(tag, text);
}

std::string each(std::string_view tag, const Strings& texts) {
  std::string xml;
  for (const auto& text : texts) xml += element(tag, text);
  return xml;
}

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

// The text is "N", "MODEL:N", or a model alone, which asks for one.
std::string gpu_element(const std::string& text) {
  const bool has_count = contains(text, ":") || parse_number<Count>(text);
  if (has_count) return resource_element("gpu:" + text);
  return resource_element("gpu:" + text + ":1");
}

std::string make_application(const JobOptions& options) {
  // The profile's element is the one that every service takes, but it has no time limit.
  const bool posix = !options.time.empty();
  const std::string prefix = posix ? "posix:" : "hpcpa:";
  std::string xml = element(prefix + "Executable", options.command.at(0));
  for (size_t i = 1; i < options.command.size(); ++i)
    xml += exact_element(prefix + "Argument", options.command[i]);
  xml += if_given(prefix + "WorkingDirectory", options.directory);
  for (const auto& variable : options.variables) {
    const size_t equals = variable.find('=');
    if (equals == std::string::npos) fail("--env takes NAME=VALUE, not {}", in_quotes(variable));
    const std::string name = variable.substr(0, equals);
    const std::string value = variable.substr(equals + 1);
    xml += exact_element(fmt::format(R"({}Environment name="{}")", prefix, xml_escaped(name)), value);
  }
  if (posix) xml += element("posix:WallTimeLimit", std::to_string(parse_duration(options.time)));
  xml += if_given(prefix + "UserName", options.account);
  return wrap(posix ? "posix:POSIXApplication" : "hpcpa:HPCProfileApplication", xml);
}

// "2h" is two hours ago. A date alone is its midnight, UTC.
std::string moment(const std::string& text) {
  if (!contains(text, "-")) return format_time(current_time() - from_seconds(parse_duration(text)));
  const std::string spelt = replace_all(text, " ", "T");
  for (const char* rest : {"", ":00", "T00:00:00"}) {
    if (parse_time(spelt + rest)) return spelt + rest;
  }
  fail("{} is not a time such as 2h, 2026-12-25 or 2026-12-25T11:00:00+01:00", in_quotes(text));
}

std::string id_range(std::string_view first, std::string_view last) {
  return wrap("hpcp-af:ActivityIdRange",
              if_given("hpcp-af:Start", std::string(first)) + if_given("hpcp-af:End", std::string(last)));
}

}  // namespace

std::string element(std::string_view tag, std::string_view text) { return wrap(tag, xml_escaped(text)); }

std::string advanced_filter(std::string_view terms) { return wrap("hpcp-af:AdvancedFilter", terms); }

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
  return wrap("jsdl:Resources", xml);
}

std::string make_job(const JobOptions& options) {
  std::string name = options.name;
  if (name.empty()) name = split(options.command.at(0), "/").back();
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
                          element("jsdl:JobName", name) + if_given("jsdl:JobProject", options.project)),
                     wrap("jsdl:Application", make_application(options)), make_resources(options));
}

std::string activity_terms(const ActivitySelection& selection) {
  std::string xml = each("hpcp-af:UserName", selection.users) + each("hpcp-af:Owner", selection.owners) +
                    each("hpcp-af:State", selection.states) + each("besd:JobName", selection.names) +
                    each("besd:JobProject", selection.projects) + each("besd:OnNode", selection.nodes);
  if (selection.mine) xml += element("hpcp-af:Owner", "");
  for (const auto& range : selection.ids) {
    const auto ends = split(range, "-");
    if (ends.size() > 2) fail("{} is not an id or a range such as 10-20", in_quotes(range));
    xml += id_range(ends.front(), ends.back());
  }
  if (selection.since.empty() && selection.until.empty() && selection.basis == "submitted") return xml;
  const auto bound = [](std::string_view tag, const std::string& text) {
    return text.empty() ? "" : element(tag, moment(text));
  };
  return xml + wrap(fmt::format(R"(hpcp-af:DateTimeRange basis="{}")", xml_escaped(selection.basis)),
                    bound("hpcp-af:Start", selection.since) + bound("hpcp-af:End", selection.until));
}

std::string id_terms(const Strings& ids) {
  constexpr size_t most_ranges = 50;
  std::string xml;
  if (ids.size() <= most_ranges) {
    for (const auto& id : ids) xml += id_range(id, id);
    return xml;
  }
  const auto [first, last] =
      std::ranges::minmax_element(ids, {}, [](const std::string& id) { return parse_number<Count>(id); });
  return id_range(*first, *last);
}

}  // namespace besd
