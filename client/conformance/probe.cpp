#include "client/conformance/probe.h"

#include <thread>

#include "client/schema_check.h"
#include "common/bytes.h"
#include "common/clock.h"
#include "common/failure.h"

namespace besd {

namespace {

constexpr Duration longest_job = 2min;

// Both generations of the BES schema are accepted, by reading the earlier names as the later.
std::string in_later_names(std::string text) {
  for (const std::string& before : Strings{":", "<", "/"}) {
    text = replace_all(text, before + "Cancelled>", before + "Terminated>");
    text = replace_all(text, before + "InvalidActivityIdentifierFault",
                       before + "UnknownActivityIdentifierFault");
  }
  return text;
}

}  // namespace

void expect(bool holds, const std::string& otherwise) {
  if (!holds) fail("{}", otherwise);
}

std::string detail_of(XmlElement fault) {
  const auto details = fault.child("detail").children();
  return details.empty() ? "" : std::string(details[0].name());
}

std::vector<XmlElement> SoapReply::all(std::string_view name) const {
  auto elements = body.children();
  std::erase_if(elements, [&](XmlElement element) { return element.name() != name; });
  return elements;
}

Probe::Probe(const ClientSettings& settings) : settings_(settings), client_(settings, 60s) {}

SoapReply Probe::send(const std::string& operation, const std::string& content, bool anonymous) {
  const bool managing = operation.ends_with("AcceptingNewActivities");
  const std::string_view space = managing ? ns::management : ns::factory;
  const std::string action =
      fmt::format("{}/BES{}PortType/{}", space, managing ? "Management" : "Factory", operation);
  const std::string id = "urn:besd:conformance:" + random_hex();
  const std::string security = anonymous ? "" : security_header(settings_);
  const std::string message =
      fmt::format(R"(<s:Envelope xmlns:s="{}" xmlns:bes="{}" xmlns:wsa="{}" xmlns:jsdl="{}" xmlns:hpcpa="{}")"
                  R"( xmlns:hpcp-bp="{}" xmlns:hpcp-af="{}" xmlns:besd="{}">)"
                  R"(<s:Header>{}<wsa:Action>{}</wsa:Action><wsa:MessageID>{}</wsa:MessageID></s:Header>)"
                  R"(<s:Body><o:{} xmlns:o="{}">{}</o:{}></s:Body></s:Envelope>)",
                  ns::envelope, ns::factory, ns::addressing, ns::jsdl, ns::hpcpa, ns::profile, ns::filter,
                  ns::own, security, action, id, operation, space, content, operation);
  HttpsClient without_credentials(
      {.endpoint = settings_.endpoint, .ca = settings_.ca, .ca_pem = settings_.ca_pem}, 60s);
  HttpsClient& client = anonymous ? without_credentials : client_;
  const HttpAnswer answer = post_soap(client, settings_.endpoint, action, message);
  if (anonymous && (answer.status == 401 || answer.status == 403)) throw Unreachable("refused");

  const std::string text = in_later_names(answer.body);
  SoapReply reply{std::make_shared<XmlDocument>(text)};
  const auto errors = schema_errors_in(text);
  if (!errors.empty()) fail("the reply breaks the schema: {}", errors[0].message);
  const auto bodies = reply.document->root().child("Body").children();
  expect(bodies.size() == 1, "the reply's Body does not hold one element");
  reply.body = bodies[0];
  const bool fault = reply.body.is(ns::envelope, "Fault");
  expect(fault || reply.body.is(space, operation + "Response"), "the reply is " + reply.body.full_name());
  const bool error_status = answer.status == 500 || answer.status == 400;
  const bool status_agrees = fault ? error_status : answer.status == 200;
  expect(status_agrees, fmt::format("the reply has HTTP status {}", answer.status));
  const XmlElement relation = reply.document->root().child("Header").child("RelatesTo");
  expect(!relation || relation.trimmed_text() == id, "wsa:RelatesTo is not the request's MessageID");
  return reply;
}

SoapReply Probe::call(const std::string& operation, const std::string& content) {
  SoapReply reply = send(operation, content);
  expect(reply.body.name() != "Fault",
         fmt::format("{} gave a fault: {}", operation, reply.body.child("faultstring").text()));
  return reply;
}

void Probe::expect_fault(const std::string& operation, const std::string& content, const Strings& details) {
  const SoapReply reply = send(operation, content);
  expect(reply.body.name() == "Fault", "the request was accepted");
  expect(contains(details, detail_of(reply.body)),
         fmt::format("the fault's detail is {}, not {}", in_quotes(detail_of(reply.body)),
                     join(details, " or ")));
}

std::string Probe::submit(const std::string& activity_document) {
  return call("CreateActivity", activity_document).body.child("ActivityIdentifier").serialise();
}

std::string Probe::state_of(const std::string& identifier) {
  const SoapReply reply = call("GetActivityStatuses", identifier);
  const XmlElement status = reply.body.child("Response").child("ActivityStatus");
  return status.attribute("state").value_or("unknown");
}

std::string Probe::wait_for_end(const std::string& identifier) {
  const SteadyTime deadline = steady_now() + longest_job;
  while (steady_now() < deadline) {
    std::string state = state_of(identifier);
    if (state != "Pending" && state != "Running") return state;
    std::this_thread::sleep_for(100ms);
  }
  send("TerminateActivities", identifier);
  fail("the job did not end within {}", human_duration(longest_job));
}

SoapReply Probe::attributes(const std::string& filters) {
  SoapReply reply = call("GetFactoryAttributesDocument", filters);
  reply.body = reply.body.child("FactoryResourceAttributesDocument");
  return reply;
}

void Probe::needs_extension(std::string_view uri) {
  if (!extensions_) {
    const SoapReply reply = attributes("");
    extensions_.emplace();
    for (const XmlElement extension : reply.all("BESExtension"))
      extensions_->push_back(extension.trimmed_text());
  }
  if (!contains(extensions_.value_or(Strings{}), uri))
    throw Skipped{fmt::format("{} is not advertised", uri)};
}

}  // namespace besd
