#include <fmt/core.h>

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
  std::string beside;

  std::string xml() const {
    return fmt::format(
        "<bes:ActivityDocument><jsdl:JobDefinition><jsdl:JobDescription><jsdl:JobIdentification><jsdl:"
        "JobName>{}</jsdl:JobName></jsdl:JobIdentification>"
        "<jsdl:Application><hpcpa:HPCProfileApplication><hpcpa:Executable>/bin/sh</"
        "hpcpa:Executable><hpcpa:Argument>-c</hpcpa:Argument>{}{}</hpcpa:HPCProfileApplication></"
        "jsdl:Application>"
        "<jsdl:Resources>{}</jsdl:Resources></jsdl:JobDescription></jsdl:JobDefinition>{}</"
        "bes:ActivityDocument>",
        name, element("hpcpa:Argument", script), application, resources, beside);
  }
};

const std::string unknown_activity =
    "<bes:ActivityIdentifier><wsa:Address>https://activity.invalid/none</wsa:Address></"
    "bes:ActivityIdentifier>";
const Strings refusals{"UnsupportedFeatureFault", "InvalidRequestMessageFault"};

void expect_end(Probe& probe, const std::string& identifier, const Strings& states) {
  const std::string state = probe.wait_for_end(identifier);
  expect(contains(states, state), fmt::format("the job ended as {}, not {}", state, join(states, " or ")));
}

void expect_runs(Probe& probe, const TestJob& job) {
  expect_end(probe, probe.submit(job.xml()), {"Finished"});
}

// The profile lets a service refuse such a job, or take it and never run it.
void expect_never_runs(Probe& probe, const std::string& resources) {
  const Reply reply = probe.send("CreateActivity", TestJob{.resources = resources}.xml());
  if (reply.body.name() != "Fault")
    return expect_end(probe, reply.body.child("ActivityIdentifier").serialise(), {"Failed"});
  expect(contains(refusals, detail_of(reply.body)),
         "the fault's detail is " + in_quotes(detail_of(reply.body)));
}

// A requirement copied from what the service says of its first node, or of itself.
std::string requirement_like_node(Probe& probe, std::string_view name) {
  const Reply reply = probe.attributes("");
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
  const Reply reply = probe.call(operation, unknown_activity + known);
  const auto items = reply.all("Response");
  expect(items.size() == 2, "two activities did not get two answers");
  expect(detail_of(items[0].child("Fault")) == "UnknownActivityIdentifierFault",
         "the first answer is not UnknownActivityIdentifierFault");
  expect(detail_of(items[1].child("Fault")) != "UnknownActivityIdentifierFault",
         "the known activity is called unknown");
}

std::vector<Check> operation_checks() {
  return {
      {"attributes: totals agree with the lists",
       [](Probe& probe) {
         const Reply reply = probe.attributes("");
         const size_t listed = reply.all("ContainedResource").size();
         expect(listed == 0 || reply.body.child("TotalNumberOfContainedResources").trimmed_text() ==
                                   std::to_string(listed),
                "TotalNumberOfContainedResources differs from the list");
       }},
      {"security: a stranger is refused",
       [](Probe& probe) {
         probe.attributes("");
         try {
           expect(detail_of(probe.send("CreateActivity", TestJob{}.xml(), true).body) == "NotAuthorizedFault",
                  "it got no NotAuthorizedFault");
         } catch (const Unreachable&) {
           return;  // Refused by TLS or HTTP, which is as good.
         }
       }},
      {"create: a job runs and finishes", [](Probe& probe) { expect_runs(probe, {}); }},
      {"create: a request with no job is invalid",
       [](Probe& probe) {
         probe.expect_fault("CreateActivity", "<bes:ActivityDocument/>", {"InvalidRequestMessageFault"});
       }},
      {"statuses: each item has its own answer",
       [](Probe& probe) { expect_item_fault(probe, "GetActivityStatuses"); }},
      {"documents: the job comes back",
       [](Probe& probe) {
         const TestJob job{.name = "bes-conformance-" + random_token()};
         const Reply reply = probe.call("GetActivityDocuments", probe.submit(job.xml()));
         expect(reply.body.child("Response")
                        .child("JobDefinition")
                        .child("JobDescription")
                        .child("JobIdentification")
                        .child("JobName")
                        .text() == job.name,
                "the JobName differs");
       }},
      {"documents: each item has its own answer",
       [](Probe& probe) { expect_item_fault(probe, "GetActivityDocuments"); }},
      {"terminate: a job is cancelled",
       [](Probe& probe) {
         const std::string identifier = probe.submit(TestJob{"sleep 60"}.xml());
         const Reply reply = probe.call("TerminateActivities", identifier);
         const XmlElement item = reply.body.child("Response");
         expect(parse_boolean(item.child("Terminated").trimmed_text()) == true ||
                    detail_of(item.child("Fault")) == "OperationWillBeAppliedEventuallyFault",
                "Terminated is false");
         expect_end(probe, identifier, {"Cancelled"});
       }},
      {"terminate: a finished job stays finished",
       [](Probe& probe) {
         const std::string identifier = probe.submit(TestJob{}.xml());
         expect_end(probe, identifier, {"Finished"});
         probe.send("TerminateActivities", identifier);
         expect_end(probe, identifier, {"Finished"});
       }},
      {"terminate: each item has its own answer",
       [](Probe& probe) { expect_item_fault(probe, "TerminateActivities"); }}};
}

std::vector<Check> job_checks() {
  std::vector<Check> checks{
      {"jsdl: arguments, environment and working directory",
       [](Probe& probe) {
         expect_runs(
             probe,
             {R"([ "$0" = " a  b" ] && [ "$GREETING" = hello ] && [ "$PWD" = /tmp ] || kill -9 $$)",
              R"(<hpcpa:Argument> a  b</hpcpa:Argument><hpcpa:WorkingDirectory>/tmp</hpcpa:WorkingDirectory><hpcpa:Environment name="GREETING">hello</hpcpa:Environment>)"});
       }},
      {"jsdl: standard streams",
       [](Probe& probe) {
         expect_runs(probe,
                     {"echo a; echo b >&2; [ -s conformance.out ] && [ -s conformance.err ] || kill -9 $$",
                      "<hpcpa:Input>/dev/null</hpcpa:Input><hpcpa:Output>conformance.out</"
                      "hpcpa:Output><hpcpa:Error>conformance.err</hpcpa:Error>"});
       }},
      {"jsdl: a job that is killed fails",
       [](Probe& probe) { expect_end(probe, probe.submit(TestJob{"kill -9 $$"}.xml()), {"Failed"}); }},
      {"jsdl: JobProject",
       [](Probe& probe) {
         const std::string job = replace_all(TestJob{}.xml(), "</jsdl:JobName>",
                                             "</jsdl:JobName><jsdl:JobProject>conformance</jsdl:JobProject>");
         expect(contains(probe.call("GetActivityDocuments", probe.submit(job)).body.serialise(),
                         "JobProject>conformance<"),
                "the project was not kept");
       }},
      {"jsdl: an unknown requirement is refused", [](Probe& probe) {
         probe.expect_fault(
             "CreateActivity",
             TestJob{.resources = R"(<x:Unheard xmlns:x="urn:besd:conformance">1</x:Unheard>)"}.xml(),
             {"UnsupportedFeatureFault"});
       }}};
  const std::vector<std::pair<std::string, std::string>> possible{
      {"TotalCPUCount, exact", "<jsdl:TotalCPUCount><jsdl:Exact>1</jsdl:Exact></jsdl:TotalCPUCount>"},
      {"TotalCPUCount, bounded",
       "<jsdl:TotalCPUCount><jsdl:LowerBoundedRange>1</jsdl:LowerBoundedRange></jsdl:TotalCPUCount>"},
      {"ExclusiveExecution", "<jsdl:ExclusiveExecution>true</jsdl:ExclusiveExecution>"}};
  for (const auto& one : possible)
    checks.push_back(
        {"jsdl: " + one.first, [one](Probe& probe) { expect_runs(probe, {.resources = one.second}); }});
  for (const auto& one : {std::pair("CandidateHosts", "ResourceName"),
                          {"OperatingSystem", "OperatingSystem"},
                          {"CPUArchitecture", "CPUArchitecture"}}) {
    checks.push_back({fmt::format("jsdl: {}, met", one.first), [one](Probe& probe) {
                        expect_runs(probe, {.resources = requirement_like_node(probe, one.second)});
                      }});
  }
  const std::vector<std::pair<std::string, std::string>> impossible{
      {"CandidateHosts", "<jsdl:HostName>no-such-host.invalid</jsdl:HostName>"},
      {"OperatingSystem",
       "<jsdl:OperatingSystemType><jsdl:OperatingSystemName>PalmPilot</jsdl:OperatingSystemName></"
       "jsdl:OperatingSystemType>"},
      {"CPUArchitecture", "<jsdl:CPUArchitectureName>parisc</jsdl:CPUArchitectureName>"},
      {"TotalCPUCount", "<jsdl:Exact>9999999</jsdl:Exact>"}};
  for (const auto& one : impossible) {
    checks.push_back({"jsdl: " + one.first + ", not met", [one](Probe& probe) {
                        expect_never_runs(probe,
                                          fmt::format("<jsdl:{0}>{1}</jsdl:{0}>", one.first, one.second));
                      }});
  }
  return checks;
}

void check_basic_filter(Probe& probe) {
  probe.needs_extension(ns::basic_filter_extension);
  probe.submit(TestJob{}.xml());
  for (const bool activities : {false, true}) {
    const Reply reply = probe.attributes(basic_filter(activities, !activities));
    const bool has_nodes = reply.body.child("TotalNumberOfContainedResources").trimmed_text() != "0";
    expect(reply.all("ActivityReference").empty() != activities, "ActivityReferences was not obeyed");
    expect(reply.all("ContainedResource").empty() == (activities || !has_nodes),
           "ContainedResources was not obeyed");
  }
}

void check_activity_terms(Probe& probe) {
  probe.needs_extension(ns::filter);
  const std::string identifier = probe.submit(TestJob{}.xml());
  expect_end(probe, identifier, {"Finished"});
  const std::string id =
      XmlDocument(identifier).root().child("ReferenceParameters").child("ActivityId").text();
  const auto matches = [&](const std::string& terms) {
    return probe.attributes(advanced_filter(id_terms({id}) + terms)).all("ActivityReference").size();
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
  const Reply groups = probe.attributes(advanced_filter("<hpcp-af:CompactResources/><hpcp-af:NodeStatus/>"));
  Count members = 0;
  for (const XmlElement group : groups.all("ContainedResource")) {
    expect(static_cast<bool>(group.child("GroupStatus")), "a group has no GroupStatus");
    members += parse_number<Count>(group.child("NodeCount").trimmed_text()).value_or(0);
  }
  const Reply nodes = probe.attributes(advanced_filter("<hpcp-af:NodeStatus/>"));
  expect(members == nodes.all("ContainedResource").size(), "the groups do not add up to the nodes");
  for (const XmlElement node : nodes.all("ContainedResource"))
    expect(static_cast<bool>(node.child("NodeStatus")), "a node has no NodeStatus");
}

std::vector<Check> extension_checks() {
  return {{"basic filter: each list can be left out", check_basic_filter},
          {"advanced filter: activity terms", check_activity_terms},
          {"advanced filter: compact nodes and their status", check_node_terms},
          {"advanced filter: wrong terms are faults",
           [](Probe& probe) {
             probe.needs_extension(ns::filter);
             probe.expect_fault("GetFactoryAttributesDocument",
                                advanced_filter("<hpcp-af:Stat>Running</hpcp-af:Stat>"),
                                {"UnsupportedFeatureFault"});
             probe.expect_fault("GetFactoryAttributesDocument",
                                advanced_filter("<hpcp-af:State>Asleep</hpcp-af:State>"),
                                {"InvalidRequestMessageFault"});
           }},
          {"submit key: a retry gives the same activity", [](Probe& probe) {
             probe.needs_extension(ns::own);
             const std::string job = TestJob{.beside = element("besd:SubmitKey", random_token())}.xml();
             const std::string first = probe.submit(job);
             expect(probe.submit(job) == first, "a second activity was made");
           }}};
}

void check_management(Probe& probe) {
  if (probe.attributes("").body.child("IsAcceptingNewActivities").trimmed_text() == "false")
    throw Skipped{"the service is stopped, and this would start it"};
  if (detail_of(probe.send("StopAcceptingNewActivities", "").body) == "NotAuthorizedFault")
    throw Skipped{"the caller is not an administrator"};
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
