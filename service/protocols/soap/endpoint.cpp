#include "service/protocols/soap/exchange.h"

namespace besd {

namespace {

// Larger requests leave the network thread.
constexpr size_t small_request = 8 << 10;

struct Operation {
  std::string_view space;
  std::string_view name;
  WorkerPool Lanes::* lane;  // Null for one that is quick when its request is small.
  bool typed;                // False if its content is read from the raw XML alone.
};

constexpr auto operations = std::to_array<Operation>({
    {ns::factory, "GetActivityStatuses", nullptr, true},
    {ns::factory, "CreateActivity", &Lanes::commits, false},
    {ns::factory, "GetFactoryAttributesDocument", &Lanes::listings, false},
    {ns::factory, "TerminateActivities", &Lanes::slow, true},
    {ns::factory, "GetActivityDocuments", &Lanes::listings, true},
    {ns::management, "StopAcceptingNewActivities", &Lanes::commits, false},
    {ns::management, "StartAcceptingNewActivities", &Lanes::commits, false},
    {ns::own, "WhoAmI", nullptr, false},
    {ns::own, "ReadActivityFile", &Lanes::slow, true},
    {ns::own, "WriteActivityFile", &Lanes::slow, true},
    {ns::own, "GetUsageRecords", &Lanes::listings, true},
});

const Operation* find_operation(XmlElement element) {
  for (const Operation& operation : operations) {
    if (element.is(operation.space, operation.name)) return &operation;
  }
  return nullptr;
}

SoapContext& context_of_this_thread() {
  thread_local SoapContext context;
  context.reset();
  return context;
}

void send(Exchange& exchange, int status, std::string body) {
  if (is_legacy_address(exchange.address)) {
    // Text is escaped, so these can only be tags.
    for (const std::string open : {"<bes:", "</bes:"}) {
      body = replace_all(replace_all(body, open + "Terminated>", open + "Cancelled>"),
                         open + "UnknownActivityIdentifierFault>", open + "InvalidActivityIdentifierFault>");
    }
  }
  Response response{status, "text/xml; charset=utf-8", std::move(body)};
  if (const Operation* operation = find_operation(exchange.envelope.operation))
    response.operation = operation->name;
  if (exchange.lists && status == 200) send_with_lists(response, exchange);
  exchange.respond(std::move(response));
}

void send_fault(Exchange& exchange, const std::exception_ptr& error) {
  send(exchange, 500, fault_message(context_of_this_thread(), exchange, error));
}

void route_to_lane(const std::shared_ptr<Exchange>& exchange, Authenticator::Verdict verdict) {
  try {
    if (!verdict) throw Refusal(verdict.error());
    exchange->caller = std::move(*verdict);
    const XmlElement element = exchange->envelope.operation;
    const Operation* operation = find_operation(element);
    if (operation == nullptr)
      throw Refusal(Refusal::unsupported, "there is no operation " + element.full_name(),
                    {element.full_name()});
    const char* port = operation->space == ns::factory      ? "BESFactory"
                       : operation->space == ns::management ? "BESManagement"
                                                            : "Besd";
    exchange->action = fmt::format("{}/{}PortType/{}", operation->space, port, operation->name);
    if (operation->lane == nullptr && exchange->request.body.size() <= small_request) {
      dispatch(exchange);
    } else {
      (exchange->service.lanes.*(operation->lane != nullptr ? operation->lane : &Lanes::listings))
          .post([exchange] { dispatch(exchange); });
    }
  } catch (const std::exception&) {
    send_fault(*exchange, std::current_exception());
  }
}

// False if the request has been answered with a fault.
bool parse_request(Exchange& exchange) {
  const SoapSettings& settings = exchange.service.settings;
  try {
    const XmlDocument& document = exchange.document.emplace(exchange.request.body, settings.nesting);
    exchange.envelope.read(document.root(), exchange.request.received,
                           settings.clock_skew_seconds * one_second);
    return true;
  } catch (const std::exception&) {
    send_fault(exchange, std::current_exception());
    return false;
  }
}

void open_envelope(const std::shared_ptr<Exchange>& exchange) {
  if (!parse_request(*exchange)) return;
  // A tree takes many times its text's size, so a large one is not kept while a password waits to be checked.
  if (exchange->envelope.login && exchange->request.body.size() > 8 * small_request) {
    exchange->envelope.operation = {};
    exchange->document.reset();
  }
  exchange->service.authenticator.identify(exchange->request.peer, exchange->envelope.login,
                                           [exchange](Authenticator::Verdict verdict) {
                                             if (exchange->document || !verdict)
                                               return route_to_lane(exchange, std::move(verdict));
                                             exchange->service.lanes.parsing.post([exchange, verdict] {
                                               if (parse_request(*exchange)) route_to_lane(exchange, verdict);
                                             });
                                           });
}

// gSOAP gets the operation alone, as UTF-8, whatever the encoding and headers were.
std::string plain_request(XmlElement element) {
  const std::string body = find_operation(element)->typed
                               ? element.serialise()
                               : fmt::format(R"(<o:{} xmlns:o="{}"/>)", element.name(), element.space());
  return fmt::format(R"(<e:Envelope xmlns:e="{}"><e:Body>{}</e:Body></e:Envelope>)", ns::envelope, body);
}

}  // namespace

bool is_legacy_address(std::string_view address) { return address.ends_with("/legacy"); }

void serve_soap(SoapService& service, Request request, std::string address, Respond respond) {
  const auto exchange =
      std::make_shared<Exchange>(service, std::move(request), std::move(address), std::move(respond));
  if (exchange->request.body.size() <= small_request) {
    open_envelope(exchange);
  } else {
    service.lanes.parsing.post([exchange] { open_envelope(exchange); });
  }
}

void dispatch(const std::shared_ptr<Exchange>& exchange) {
  try {
    SoapContext& context = context_of_this_thread();
    const std::string request = plain_request(exchange->envelope.operation);
    context.user = exchange.get();
    context.set_input(request);
    if (soap_begin_serve(context.get()) != SOAP_OK || soap_serve_request(context.get()) != SOAP_OK) {
      refuse_value(std::string(exchange->envelope.operation.name()), context.error_text());
    }
    std::string reply = context.take_output();
    context.reset();
    if (exchange->wait) {
      std::exchange(exchange->wait, nullptr)();
    } else {
      send(*exchange, 200, std::move(reply));
    }
  } catch (const std::exception&) {
    send_fault(*exchange, std::current_exception());
  }
}

std::vector<ActivityId> Call::ids(const std::vector<WireReference*>& references) const {
  const auto longest = static_cast<size_t>(exchange.service.settings.vector_length);
  if (items.size() > longest)
    refuse_value("ActivityIdentifier",
                 fmt::format("one request may name at most {} activities (limits.vector_length)", longest));
  // Clients match answers by position, so none may be dropped.
  for (size_t i = 0; i < items.size(); ++i) {
    const bool reference = items[i].is(exchange.envelope.operation.space(), "ActivityIdentifier");
    const bool extension = !reference && !items[i].space().empty() &&
                           items[i].space() != exchange.envelope.operation.space() &&
                           items[i].name() != "ActivityIdentifier";
    if (i < references.size() ? !reference : !extension) {
      refuse_value(
          items[i].written_name(),
          "expected an ActivityIdentifier, in the operation's namespace, that is an endpoint reference");
    }
  }
  std::vector<ActivityId> found;
  found.reserve(references.size());
  for (const WireReference* reference : references) found.push_back(id_in(reference));
  return found;
}

WireReference* Call::echo(const std::vector<WireReference*>& references, size_t index) const {
  const ActivityId id = id_in(references[index]);
  WireReference* reference = reference_to_wire(context, items[index].child("Address").trimmed_text(),
                                               id > 0 ? std::to_string(id) : "");
  if (id > 0) return reference;
  // Each parameter repeats its namespaces, so the echo could be far larger than the request.
  constexpr size_t most_echoed = 4 << 20;
  for (const XmlElement parameter : items[index].child("ReferenceParameters").children()) {
    if (exchange.echoed_bytes > most_echoed) break;
    const std::string xml = parameter.serialise();
    exchange.echoed_bytes += xml.size();
    reference->ReferenceParameters->__any += xml;
  }
  return reference;
}

}  // namespace besd
