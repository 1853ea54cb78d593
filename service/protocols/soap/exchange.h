// One SOAP request on its way to an answer. An Exchange passes from thread to thread, and belongs to one
// thread at a time. gSOAP reads and writes the typed parts, in a context that belongs to the thread.
#pragma once

#include "service/formats/wire/convert.h"
#include "service/protocols/soap/endpoint.h"
#include "service/protocols/soap/envelope.h"

namespace besd {

class Exchange : public std::enable_shared_from_this<Exchange> {
 public:
  Exchange(SoapEndpoint& of_endpoint, SharedVisit of_visit);

  const Service& service() const { return endpoint.service; }

  // The operation's element, as gSOAP's type. The result lasts until this thread next reads or replies.
  template <class WireRequest>
  const WireRequest& read() const;

  // `fill` is given the context and the empty reply.
  template <class WireReply, class Fill>
  void reply(Fill fill);
  // For a call to the service. `fill` is given the result as well. A refusal is sent as a fault.
  template <class WireReply, class Result, class Fill>
  Reply<Result> reply_later(Fill fill);

  // For an operation that may wait long, once it has read all that it needs.
  void free_request();

  // Sends a fault if the step throws, and then gives false.
  bool attempt(const std::function<void()>& step);

  SoapEndpoint& endpoint;
  const SharedVisit visit;
  const std::string address;  // The URL that the client used, which goes into references.
  std::optional<XmlDocument> document;
  Envelope envelope;
  std::string operation_name;  // Empty until the operation is known to be ours.
  std::string operation_space;
  Caller caller;
  std::shared_ptr<const FilterAnswer> lists;  // To go into the reply where gSOAP left the lists empty.

 private:
  static SoapContext& fresh_context();
  std::string operation_tag() const;
  std::string action(std::string_view name) const;
  void read_operation(SoapContext& context, const std::function<bool(const char* tag)>& get) const;
  void write_reply(SoapContext& context, const std::function<int(const char* tag)>& put);
  void send_fault(const std::exception_ptr& error, bool invites_retry);
  std::string write_envelope(SoapContext& context, const std::string& name,
                             const std::function<int()>& put_body) const;
  void send(int status, std::string body, bool invites_retry = false);
};

using SharedExchange = std::shared_ptr<Exchange>;

template <class WireRequest>
const WireRequest& Exchange::read() const {
  SoapContext& context = fresh_context();
  auto* request = context.make<WireRequest>();
  read_operation(context,
                 [&](const char* tag) { return request->soap_get(context.get(), tag, nullptr) != nullptr; });
  return *request;
}

template <class WireReply, class Fill>
void Exchange::reply(Fill fill) {
  SoapContext& context = fresh_context();
  auto* body = context.make<WireReply>();
  fill(context, *body);
  write_reply(context, [&](const char* tag) { return body->soap_put(context.get(), tag, ""); });
}

template <class WireReply, class Result, class Fill>
Reply<Result> Exchange::reply_later(Fill fill) {
  return [self = shared_from_this(), fill](Answer<Result> answer) {
    self->attempt([&] {
      Result result = value_of(std::move(answer));
      self->reply<WireReply>([&](SoapContext& context, WireReply& body) { fill(context, body, result); });
    });
  };
}

// lists.cpp: turns the response into a response whose lists are made as they are sent.
void add_lists(Response& response, const Exchange& exchange);

}  // namespace besd
