#include "service/protocols/soap/exchange.h"

#include "common/failure.h"
#include "service/protocols/soap/faults.h"

namespace besd {

namespace {

// Text is escaped, so the matches can only be tags.
std::string with_legacy_names(std::string body) {
  for (const std::string open : {"<bes:", "</bes:"}) {
    body = replace_all(body, open + "Terminated>", open + "Cancelled>");
    body =
        replace_all(body, open + "UnknownActivityIdentifierFault>", open + "InvalidActivityIdentifierFault>");
  }
  return body;
}

}  // namespace

Exchange::Exchange(SoapEndpoint& of_endpoint, SharedVisit of_visit)
    : endpoint(of_endpoint), visit(std::move(of_visit)), address(visit->base_url + visit->request.path) {}

bool Exchange::attempt(const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Refusal& refusal) {
    // A service that takes no jobs may stay so for long, which its client should hear at once.
    const bool invites_retry = refusal.kind() == Refusal::unavailable && operation_name != "CreateActivity";
    send_fault(std::current_exception(), invites_retry);
    return false;
  } catch (const std::exception&) {
    send_fault(std::current_exception(), /*invites_retry=*/false);
    return false;
  }
}

void Exchange::free_request() {
  envelope.operation = {};
  document.reset();
  std::string().swap(visit->request.body);
}

SoapContext& Exchange::fresh_context() {
  thread_local SoapContext context;
  context.reset();
  return context;
}

// With the prefixes of generated/typemap.dat.
std::string Exchange::operation_tag() const {
  const std::string_view space = operation_space;
  if (space == ns::factory) return "bes:" + operation_name;
  if (space == ns::management) return "bes-mgmt:" + operation_name;
  return "besd:" + operation_name;
}

// WS-Addressing's name for a message. The faults of our own operations are the factory's.
std::string Exchange::action(std::string_view name) const {
  const std::string_view space = operation_space;
  if (space == ns::management) return fmt::format("{}/BESManagementPortType/{}", space, name);
  if (space == ns::own && name != "Fault") return fmt::format("{}/BesdPortType/{}", space, name);
  return fmt::format("{}/BESFactoryPortType/{}", ns::factory, name);
}

// gSOAP gets the operation alone, as UTF-8, whatever the encoding and the headers were.
void Exchange::read_operation(SoapContext& context, const std::function<bool(const char*)>& get) const {
  const std::string text = envelope.operation.serialise();
  context.set_input(text);
  const bool read = soap_begin_recv(context.get()) == SOAP_OK && get(operation_tag().c_str()) &&
                    soap_end_recv(context.get()) == SOAP_OK;
  context.set_input("");
  if (!read) refuse_value(operation_name, context.error_text());
}

void Exchange::write_reply(SoapContext& context, const std::function<int(const char*)>& put) {
  const std::string tag = operation_tag() + "Response";
  std::string body = write_envelope(context, operation_name + "Response", [&] { return put(tag.c_str()); });
  context.reset();
  send(200, std::move(body));
}

void Exchange::send_fault(const std::exception_ptr& error, bool invites_retry) {
  SoapContext& context = fresh_context();
  lists = nullptr;
  context.get()->fault = fault_for(context, *this, error);
  send(500, write_envelope(context, "Fault", [&] { return soap_putfault(context.get()); }), invites_retry);
}

std::string Exchange::write_envelope(SoapContext& context, const std::string& name,
                                     const std::function<int()>& put_body) const {
  soap* gsoap = context.get();
  gsoap->header = context.make<SOAP_ENV__Header>();
  gsoap->header->wsa__Action = action(name);
  gsoap->header->wsa__RelatesTo = envelope.message_id;
  gsoap->encodingStyle = nullptr;
  soap_set_version(gsoap, 1);
  const auto require = [&](int status) {
    if (status != SOAP_OK) fail("gSOAP cannot write the reply: {}", context.error_text());
  };
  require(soap_begin_send(gsoap));
  require(soap_envelope_begin_out(gsoap));
  require(soap_putheader(gsoap));
  require(soap_body_begin_out(gsoap));
  require(put_body());
  require(soap_body_end_out(gsoap));
  require(soap_envelope_end_out(gsoap));
  require(soap_end_send(gsoap));
  return context.take_output();
}

void Exchange::send(int status, std::string body, bool invites_retry) {
  if (is_legacy_address(address)) body = with_legacy_names(std::move(body));
  Response response{status, "text/xml; charset=utf-8", std::move(body)};
  response.operation = operation_name;
  if (invites_retry) invite_retry(response);
  if (lists) add_lists(response, *this);
  visit->respond(std::move(response));
}

}  // namespace besd
