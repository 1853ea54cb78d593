#include "service/protocols/soap/endpoint.h"

#include "generated/embedded.h"
#include "service/protocols/soap/mtom.h"
#include "service/protocols/soap/operations.h"

namespace besd {

namespace {

// Larger requests leave the network thread.
constexpr size_t small_request = 8 << 10;
// The tree of a larger request is not kept while a login waits to be checked.
constexpr size_t tree_kept_up_to = 64 << 10;
constexpr const char* xml_type = "text/xml; charset=utf-8";

// Types that a web page can post to another site unasked are not among the accepted types.
bool is_xml_type(std::string_view content_type) {
  const std::string type = lower(trim(split(content_type, ";")[0]));
  return type == "text/xml" || type == "application/xml" || type == "application/soap+xml" ||
         is_mime_package(type);
}

size_t size_of(const Exchange& exchange) { return exchange.visit->request.body.size(); }

void read_envelope(Exchange& exchange) {
  const RequestLimits& limits = exchange.endpoint.limits;
  const Request& request = exchange.visit->request;
  const auto deepest = static_cast<int>(limits.nesting);
  exchange.document = is_mime_package(request.content_type)
                          ? read_mime_package(request.content_type, request.body, deepest)
                          : XmlDocument(request.body, deepest);
  exchange.envelope.read(exchange.document->root(), request.received,
                         from_seconds(limits.clock_skew_seconds));
  exchange.operation_space = exchange.envelope.operation.space();
  if (const Operation* operation = find_operation(exchange.envelope.operation))
    exchange.operation_name = operation->name;
}

// A tree takes many times its text's size, so a request that must wait is read again in its turn.
void drop_tree(Exchange& exchange) {
  exchange.envelope.operation = {};
  exchange.document.reset();
}

// Null for this thread.
WorkerPool* pool_for(const Operation& operation, const Exchange& exchange) {
  WorkerPools& pools = exchange.endpoint.pools;
  if (operation.cost == Operation::heavy) return &pools.listings;
  if (size_of(exchange) <= small_request) return nullptr;
  return operation.cost == Operation::reads_store ? &pools.listings : &pools.parsing;
}

void start_operation(const SharedExchange& exchange) {
  const XmlElement element = exchange->envelope.operation;
  const Operation* operation = find_operation(element);
  if (operation == nullptr)
    throw Refusal(Refusal::unsupported, "there is no operation " + element.full_name(),
                  {element.full_name()});
  Service::check_access(exchange->caller, operation->action);
  WorkerPool* pool = pool_for(*operation, *exchange);
  if (pool == nullptr) return operation->run(exchange);

  const std::string caller = exchange->caller.owner.key();
  if (size_of(*exchange) > small_request && pool->waiting(caller) > 0) drop_tree(*exchange);
  const auto run = [exchange, operation] {
    exchange->attempt([&] {
      if (!exchange->document) read_envelope(*exchange);
      operation->run(exchange);
    });
  };
  const bool only_reads = operation->cost != Operation::light;
  pool->post_unless(only_reads ? exchange->caller.gone : std::stop_token(), caller, run,
                    [exchange] { exchange->attempt([] { throw client_has_gone(); }); });
}

void go_on_as(const SharedExchange& exchange, Answer<Caller> caller) {
  exchange->caller = value_of(std::move(caller));
  if (exchange->document) return start_operation(exchange);
  exchange->endpoint.pools.parsing.post(exchange->caller.owner.key(), [exchange] {
    exchange->attempt([&] {
      read_envelope(*exchange);
      start_operation(exchange);
    });
  });
}

// A SOAP password is in the envelope, so HTTP Basic is passed over. So is the status page's cookie.
Presented presented_in(const Exchange& exchange) {
  if (exchange.envelope.login) return *exchange.envelope.login;
  const Presented in_header = exchange.visit->presented();
  const bool is_passed_over =
      std::holds_alternative<Login>(in_header) || std::holds_alternative<PageCookie>(in_header);
  return is_passed_over ? Presented() : in_header;
}

// The answer is no SOAP fault, so that a client can tell by the status alone that its secret needs renewing.
Response ask_for_munge_credential(const Refusal& refusal) {
  Response response = error_response(401, refusal.what());
  response.headers = {{"WWW-Authenticate", R"(MUNGE realm="besd")"}};
  return response;
}

void serve_request(SoapEndpoint& endpoint, const SharedVisit& visit) {
  if (!is_xml_type(visit->request.content_type))
    return visit->respond(error_response(415, "SOAP needs Content-Type: text/xml"));
  const auto exchange = std::make_shared<Exchange>(endpoint, visit);
  if (!exchange->attempt([&] { read_envelope(*exchange); })) return;
  const Presented presented = presented_in(*exchange);
  const bool may_wait = !std::holds_alternative<std::monostate>(presented);
  if (may_wait && size_of(*exchange) > tree_kept_up_to) drop_tree(*exchange);
  const auto* munge = std::get_if<MungeCredential>(&presented);
  const bool has_secret = munge != nullptr && munge->is_secret;
  endpoint.authenticator.identify(
      visit->request.peer, presented, [exchange, has_secret](Answer<Caller> caller) {
        if (has_secret && !caller && caller.error().kind() == Refusal::not_authorized)
          return exchange->visit->respond(ask_for_munge_credential(caller.error()));
        exchange->attempt([&] { go_on_as(exchange, std::move(caller)); });
      });
}

void serve_wsdl(const SharedVisit& visit) {
  if (!same_ignoring_case(visit->request.query, "wsdl")) return visit->respond(wrong_method("POST"));
  visit->respond({200, xml_type, served_wsdl(visit->base_url + visit->request.path)});
}

void serve_schema(const SharedVisit& visit) {
  const auto schema = embedded_files().find("xsd/" + visit->parameters.at("name"));
  if (schema == embedded_files().end()) return visit->respond(error_response(404, "there is no such route"));
  visit->respond({200, xml_type, std::string(schema->second)});
}

}  // namespace

bool is_legacy_address(std::string_view address) { return address.ends_with("/legacy"); }

// The routes are open because a SOAP password is in the envelope.
std::vector<Route> SoapEndpoint::routes() {
  const auto serve = [this](const SharedVisit& visit) { serve_request(*this, visit); };
  std::vector<Route> all;
  for (const char* path : {"/bes", "/bes/legacy"}) {
    all.push_back({"POST", path, Route::open, "other", serve, &pools.parsing, small_request + 1});
    all.push_back({"GET", path, Route::open, "other", serve_wsdl});
  }
  all.push_back({"GET", "/xsd/{name}", Route::open, "other", serve_schema});
  return all;
}

}  // namespace besd
