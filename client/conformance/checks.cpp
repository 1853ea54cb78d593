// These are the checks of the conformance suite. A check passes by returning, and fails by throwing.
#include <fmt/format.h>

#include "client/conformance/suite.h"
#include "client/remote_service.h"
#include "client/requests.h"
#include "common/bytes.h"

namespace besd {

namespace {

struct TestJob {
  std::string script = "exit 0";
  std::string application;  // After the arguments.
  std::string resources;
  std::string name = "bes-conformance";
  std::string beside;  // After the JobDefinition.

  std::string xml() const {
    return fmt::format(
        "<bes:ActivityDocument><jsdl:JobDefinition><jsdl:JobDescription>"
        "<jsdl:JobIdentification><jsdl:JobName>{}</jsdl:JobName></jsdl:JobIdentification>"
        "<jsdl:Application><hpcpa:HPCProfileApplication>"
        "<hpcpa:Executable>/bin/sh</hpcpa:Executable><hpcpa:Argument>-c</hpcpa:Argument>{}{}"
        "</hpcpa:HPCProfileApplication></jsdl:Application>"
        "<jsdl:Resources>{}</jsdl:Resources>"
        "</jsdl:JobDescription></jsdl:JobDefinition>{}</bes:ActivityDocument>",
        name, element("hpcpa:Argument", script), application, resources, beside);
  }
};

const std::string unknown_activity =
    "<bes:ActivityIdentifier><wsa:Address>https://activity.invalid/none</wsa:Address>"
    "</bes:ActivityIdentifier>";
const Strings refusals{"UnsupportedFeatureFault", "InvalidRequestMessageFault"};

void expect_end(Probe& probe, const std::string& identifier, const Strings& states) {
  const std::string state = probe.wait_for_end(identifier);
  expect(contains(states, state), fmt::format("the job ended as {}, not {}", state, join(states, " or ")));
}

void expect_runs(Probe& probe, const TestJob& job) {
  expect_end(probe, probe.submit(job.xml()), {"Finished"});
}

// The profile lets a service refuse such a job, or accept the job without ever running it.
void expect_never_runs(Probe& probe, const std::string& resources) {
  const SoapReply reply = probe.send("CreateActivity", TestJob{.resources = resources}.xml());
  if (reply.body.name() != "Fault") {
    expect_end(probe, reply.body.child("ActivityIdentifier").serialise(), {"Failed"});
    return;
  }
  expect(contains(refusals, detail_of(reply.body)),
         "the fault's detail is " + in_quotes(detail_of(reply.body)));
}

// A requirement copied from what the service says of its first node, or of itself.
std::string requirement_like_node(Probe& probe, std::string_view name) {
  const SoapReply reply = probe.attributes("");
  auto candidates = reply.all("ContainedResource");
  candidates.push_back(reply.body.child("BasicResourceAttributesDocument"));
  for (const XmlElement resource : candidates) {
    const auto parts = resource.child(name).children();
    if (name == "ResourceName" && resource.child(name))
      return "<jsdl:CandidateHosts>" + element("jsdl:HostName", "host.invalid") +
             element("jsdl:HostName", resource.child(name).text()) + "</jsdl:CandidateHosts>";
    if (!parts.empty()) return fmt::format("<jsdl:{0}>{1}</jsdl:{0}>", name, parts[0].serialise());
  }
  throw Skipped{fmt::format("the service states no {}", name)};
}

void expect_item_fault(Probe& probe, const std::string& operation) {
  const std::string known = probe.submit(TestJob{}.xml());
  const SoapReply reply = probe.call(operation, unknown_activity + known);
  const auto items = reply.all("Response");
  expect(items.size() == 2, "two activities did not get two answers");
  expect(detail_of(items[0].child("Fault")) == "UnknownActivityIdentifierFault",
         "the first answer is not UnknownActivityIdentifierFault");
  expect(detail_of(items[1].child("Fault")) != "UnknownActivityIdentifierFault",
         "the known activity is called unknown");
}

void check_totals(Probe& probe) {
  const SoapReply reply = probe.attributes("");
  const size_t listed = reply.all("ContainedResource").size();
  const std::string total = reply.body.child("TotalNumberOfContainedResources").trimmed_text();
  expect(listed == 0 || total == std::to_string(listed),
         "TotalNumberOfContainedResources differs from the list");
}

void check_stranger_is_refused(Probe& probe) {
  probe.attributes("");  // A service that is simply down must not pass.
  try {
    const SoapReply reply = probe.send("CreateActivity", TestJob{}.xml(), /*anonymous=*/true);
    expect(detail_of(reply.body) == "NotAuthorizedFault", "it got no NotAuthorizedFault");
  } catch (const Unreachable&) {
    return;  // Refused by TLS or HTTP, which is as good.
  }
}

void check_missing_job_is_invalid(Probe& probe) {
  probe.expect_fault("CreateActivity", "<bes:ActivityDocument/>", {"InvalidRequestMessageFault"});
}

void check_document_comes_back(Probe& probe) {
  const TestJob job{.name = "bes-conformance-" + random_hex()};
  const SoapReply reply = probe.call("GetActivityDocuments", probe.submit(job.xml()));
  const XmlElement description = reply.body.child("Response").child("JobDefinition").child("JobDescription");
  const std::string name = description.child("JobIdentification").child("JobName").text();
  expect(name == job.name, "the JobName differs");
}

void check_job_is_cancelled(Probe& probe) {
  const std::string identifier = probe.submit(TestJob{"sleep 60"}.xml());
  const SoapReply reply = probe.call("TerminateActivities", identifier);
  const XmlElement item = reply.body.child("Response");
  const bool terminated = parse_boolean(item.child("Terminated").trimmed_text()).value_or(false);
  const bool promised = detail_of(item.child("Fault")) == "OperationWillBeAppliedEventuallyFault";
  expect(terminated || promised, "Terminated is false");
  expect_end(probe, identifier, {"Cancelled"});
}

void check_finished_stays_finished(Probe& probe) {
  const std::string identifier = probe.submit(TestJob{}.xml());
  expect_end(probe, identifier, {"Finished"});
  probe.send("TerminateActivities", identifier);
  expect_end(probe, identifier, {"Finished"});
}

std::vector<Check> operation_checks() {
  return {{"attributes: totals agree with the lists", check_totals},
          {"security: a stranger is refused", check_stranger_is_refused},
          {"create: a job runs and finishes", [](Probe& probe) { expect_runs(probe, {}); }},
          {"create: a request with no job is invalid", check_missing_job_is_invalid},
          {"statuses: each item has its own answer",
           [](Probe& probe) { expect_item_fault(probe, "GetActivityStatuses"); }},
          {"documents: the job comes back", check_document_comes_back},
          {"documents: each item has its own answer",
           [](Probe& probe) { expect_item_fault(probe, "GetActivityDocuments"); }},
          {"terminate: a job is cancelled", check_job_is_cancelled},
          {"terminate: a finished job stays finished", check_finished_stays_finished},
          {"terminate: each item has its own answer",
           [](Probe& probe) { expect_item_fault(probe, "TerminateActivities"); }}};
}

void check_arguments_and_environment(Probe& probe) {
  TestJob job;
  job.script = R"([ "$0" = " a  b" ] && [ "$GREETING" = hello ] && [ "$PWD" = /tmp ] || kill -9 $$)";
  job.application =
      "<hpcpa:Argument> a  b</hpcpa:Argument>"
      "<hpcpa:WorkingDirectory>/tmp</hpcpa:WorkingDirectory>"
      R"(<hpcpa:Environment name="GREETING">hello</hpcpa:Environment>)";
  expect_runs(probe, job);
}

void check_standard_streams(Probe& probe) {
  TestJob job;
  job.script = "echo a; echo b >&2; [ -s conformance.out ] && [ -s conformance.err ] || kill -9 $$";
  job.application =
      "<hpcpa:Input>/dev/null</hpcpa:Input>"
      "<hpcpa:Output>conformance.out</hpcpa:Output>"
      "<hpcpa:Error>conformance.err</hpcpa:Error>";
  expect_runs(probe, job);
}

void check_killed_job_fails(Probe& probe) {
  const std::string identifier = probe.submit(TestJob{"kill -9 $$"}.xml());
  expect_end(probe, identifier, {"Failed"});
}

void check_project_is_kept(Probe& probe) {
  const std::string job = replace_all(TestJob{}.xml(), "</jsdl:JobName>",
                                      "</jsdl:JobName><jsdl:JobProject>conformance</jsdl:JobProject>");
  const SoapReply reply = probe.call("GetActivityDocuments", probe.submit(job));
  expect(contains(reply.body.serialise(), "JobProject>conformance<"), "the project was not kept");
}

void check_unknown_requirement(Probe& probe) {
  const TestJob job{.resources = R"(<x:Unheard xmlns:x="urn:besd:conformance">1</x:Unheard>)"};
  probe.expect_fault("CreateActivity", job.xml(), {"UnsupportedFeatureFault"});
}

std::vector<Check> job_checks() {
  std::vector<Check> checks{
      {"jsdl: arguments, environment and working directory", check_arguments_and_environment},
      {"jsdl: standard streams", check_standard_streams},
      {"jsdl: a job that is killed fails", check_killed_job_fails},
      {"jsdl: JobProject", check_project_is_kept},
      {"jsdl: an unknown requirement is refused", check_unknown_requirement}};

  const auto add_possible = [&](const std::string& name, const std::string& resources) {
    const auto run = [resources](Probe& probe) { expect_runs(probe, {.resources = resources}); };
    checks.push_back({"jsdl: " + name, run});
  };
  add_possible("TotalCPUCount, exact", "<jsdl:TotalCPUCount><jsdl:Exact>1</jsdl:Exact></jsdl:TotalCPUCount>");
  add_possible("TotalCPUCount, bounded",
               "<jsdl:TotalCPUCount><jsdl:LowerBoundedRange>1</jsdl:LowerBoundedRange></jsdl:TotalCPUCount>");
  add_possible("ExclusiveExecution", "<jsdl:ExclusiveExecution>true</jsdl:ExclusiveExecution>");

  const auto add_met = [&](const std::string& requirement, const std::string& node_attribute) {
    const auto run = [node_attribute](Probe& probe) {
      expect_runs(probe, {.resources = requirement_like_node(probe, node_attribute)});
    };
    checks.push_back({"jsdl: " + requirement + ", met", run});
  };
  add_met("CandidateHosts", "ResourceName");
  add_met("OperatingSystem", "OperatingSystem");
  add_met("CPUArchitecture", "CPUArchitecture");

  const auto add_not_met = [&](const std::string& requirement, const std::string& content) {
    const std::string resources = fmt::format("<jsdl:{0}>{1}</jsdl:{0}>", requirement, content);
    const auto run = [resources](Probe& probe) { expect_never_runs(probe, resources); };
    checks.push_back({"jsdl: " + requirement + ", not met", run});
  };
  add_not_met("CandidateHosts", "<jsdl:HostName>no-such-host.invalid</jsdl:HostName>");
  add_not_met("OperatingSystem",
              "<jsdl:OperatingSystemType><jsdl:OperatingSystemName>PalmPilot</jsdl:OperatingSystemName>"
              "</jsdl:OperatingSystemType>");
  add_not_met("CPUArchitecture", "<jsdl:CPUArchitectureName>parisc</jsdl:CPUArchitectureName>");
  add_not_met("TotalCPUCount", "<jsdl:Exact>9999999</jsdl:Exact>");
  return checks;
}

void check_basic_filter(Probe& probe) {
  probe.needs_extension(ns::basic_filter_extension);
  probe.submit(TestJob{}.xml());
  for (const bool activities : {false, true}) {
    const bool nodes = !activities;
    const SoapReply reply = probe.attributes(basic_filter(activities, nodes));
    const bool has_nodes = reply.body.child("TotalNumberOfContainedResources").trimmed_text() != "0";
    const bool lists_activities = !reply.all("ActivityReference").empty();
    const bool lists_nodes = !reply.all("ContainedResource").empty();
    expect(lists_activities == activities, "ActivityReferences was not obeyed");
    expect(lists_nodes == (nodes && has_nodes), "ContainedResources was not obeyed");
  }
}

void check_activity_terms(Probe& probe) {
  probe.needs_extension(ns::filter);
  const std::string identifier = probe.submit(TestJob{}.xml());
  expect_end(probe, identifier, {"Finished"});
  const std::string id =
      XmlDocument(identifier).root().child("ReferenceParameters").child("ActivityId").text();
  const std::string only_it =
      wrap("hpcp-af:ActivityIdRange", element("hpcp-af:Start", id) + element("hpcp-af:End", id));
  const auto matches = [&](const std::string& terms) {
    return probe.attributes(advanced_filter(only_it + terms)).all("ActivityReference").size();
  };
  expect(matches("<hpcp-af:Owner/><hpcp-af:UserName/><hpcp-af:State>Finished</hpcp-af:State>") == 1,
         "the caller's finished job is not the one match");
  for (const std::string term :
       {"<hpcp-af:State>Running</hpcp-af:State>", "<hpcp-af:UserName>no-such-account</hpcp-af:UserName>",
        "<hpcp-af:Owner>/CN=No Such Owner</hpcp-af:Owner>",
        "<hpcp-af:DateTimeRange><hpcp-af:End>2000-01-01T00:00:00Z</hpcp-af:End></hpcp-af:DateTimeRange>"}) {
    expect(matches(term) == 0, "this term was ignored: " + term);
  }
}

void check_node_terms(Probe& probe) {
  probe.needs_extension(ns::filter);
  const SoapReply groups =
      probe.attributes(advanced_filter("<hpcp-af:CompactResources/><hpcp-af:NodeStatus/>"));
  Count members = 0;
  for (const XmlElement group : groups.all("ContainedResource")) {
    expect(static_cast<bool>(group.child("GroupStatus")), "a group has no GroupStatus");
    members += parse_number<Count>(group.child("NodeCount").trimmed_text()).value_or(0);
  }
  const SoapReply nodes = probe.attributes(advanced_filter("<hpcp-af:NodeStatus/>"));
  expect(members == nodes.all("ContainedResource").size(), "the groups do not add up to the nodes");
  for (const XmlElement node : nodes.all("ContainedResource"))
    expect(static_cast<bool>(node.child("NodeStatus")), "a node has no NodeStatus");
}

void check_wrong_terms(Probe& probe) {
  probe.needs_extension(ns::filter);
  probe.expect_fault("GetFactoryAttributesDocument", advanced_filter("<hpcp-af:Stat>Running</hpcp-af:Stat>"),
                     {"UnsupportedFeatureFault"});
  probe.expect_fault("GetFactoryAttributesDocument", advanced_filter("<hpcp-af:State>Asleep</hpcp-af:State>"),
                     {"InvalidRequestMessageFault"});
}

void check_submit_key(Probe& probe) {
  probe.needs_extension(ns::own);
  const std::string job = TestJob{.beside = element("besd:SubmitKey", random_hex())}.xml();
  const std::string first = probe.submit(job);
  const std::string second = probe.submit(job);
  expect(second == first, "a second activity was made");
}

std::vector<Check> extension_checks() {
  return {{"basic filter: each list can be left out", check_basic_filter},
          {"advanced filter: activity terms", check_activity_terms},
          {"advanced filter: compact nodes and their status", check_node_terms},
          {"advanced filter: wrong terms are faults", check_wrong_terms},
          {"submit key: a retry gives the same activity", check_submit_key}};
}

void check_management(Probe& probe) {
  if (probe.attributes("").body.child("IsAcceptingNewActivities").trimmed_text() == "false")
    throw Skipped{"the service is stopped, and this would start it"};
  const SoapReply stopped = probe.send("StopAcceptingNewActivities", "");
  if (detail_of(stopped.body) == "NotAuthorizedFault") throw Skipped{"the caller is not an administrator"};
  // The service is started again even if the check fails.
  std::exception_ptr failure;
  try {
    probe.expect_fault("CreateActivity", TestJob{}.xml(), {"NotAcceptingNewActivitiesFault"});
  } catch (const std::exception&) {
    failure = std::current_exception();
  }
  probe.call("StartAcceptingNewActivities", "");
  if (failure) std::rethrow_exception(failure);
  expect_runs(probe, {});
}

}  // namespace

std::vector<Check> conformance_checks(bool management) {
  std::vector<Check> checks;
  for (const auto& group : {operation_checks(), job_checks(), extension_checks()})
    checks.insert(checks.end(), group.begin(), group.end());
  checks.push_back({"management: stop and start accepting", [management](Probe& probe) {
                      if (!management) throw Skipped{"it stops the service for a moment; give --management"};
                      check_management(probe);
                    }});
  return checks;
}

}  // namespace besd
