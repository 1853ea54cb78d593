// One request on its way to an answer. The operations find it through the gSOAP context.
#pragma once

#include "service/formats/wire/convert.h"
#include "service/protocols/soap/endpoint.h"
#include "service/protocols/soap/envelope.h"

namespace besd {

struct Exchange : std::enable_shared_from_this<Exchange> {
  Exchange(SoapService& of_service, Request of_request, std::string of_address, Respond to_respond)
      : service(of_service),
        request(std::move(of_request)),
        address(std::move(of_address)),
        respond(std::move(to_respond)) {}

  SoapService& service;
  Request request;
  std::string address;
  Respond respond;
  std::optional<XmlDocument> document;
  Envelope envelope;
  std::string action;
  Caller caller;
  size_t echoed_bytes = 0;

  // A filter's lists, to go into the reply where gSOAP left them empty.
  std::shared_ptr<const FilterAnswer> lists;
  // Set instead of an answer, by a filter that waits for a change.
  std::function<void()> wait;
};

// Runs the operation on this thread, and responds unless it waits.
void dispatch(const std::shared_ptr<Exchange>& exchange);

// faults.cpp. The activity is needed for the faults that state its status.
SOAP_ENV__Fault* make_fault(SoapContext& context, const Refusal& refusal, const Activity* activity = nullptr);
std::string fault_message(SoapContext& context, const Exchange& exchange, const std::exception_ptr& error);
void set_reply_header(SoapContext& context, const Exchange& exchange, const std::string& action);

// lists.cpp
void send_with_lists(Response& response, const Exchange& exchange);

// What an operation is given.
struct Call {
  explicit Call(soap* gsoap)
      : context(*static_cast<SoapContext*>(gsoap->user)),
        exchange(*static_cast<Exchange*>(context.user)),
        engine(exchange.service.engine),
        caller(exchange.caller) {
    set_reply_header(context, exchange, exchange.action + "Response");
  }

  // The ids in a vector request, in order. 0 stands for a reference that is not one of ours.
  std::vector<ActivityId> ids(const std::vector<WireReference*>& references) const;
  // Adds an item to a vector's answers, with its reference.
  template <class Item>
  Item& add_item(std::vector<Item*>& answers, const std::vector<WireReference*>& references) const {
    Item* item = answers.emplace_back(context.make<Item>());
    item->ActivityIdentifier = echo(references, answers.size() - 1);
    return *item;
  }
  // Gives each item its own fault, or has `fill` answer it.
  template <class Item, class Fill>
  void answer_each(Action action, const StoreReader& store, const std::vector<WireReference*>& references,
                   std::vector<Item*>& answers, Fill fill) const {
    authorize(caller, action);
    for (const ActivityId id : ids(references)) {
      Item& item = add_item(answers, references);
      const auto activity = answer_of([&] { return Queries(engine).permitted(caller, action, store, id); });
      if (activity) {
        fill(item, *activity);
      } else {
        item.Fault = make_fault(context, activity.error());
      }
    }
  }
  WireReference* echo(const std::vector<WireReference*>& references, size_t index) const;

  SoapContext& context;
  Exchange& exchange;
  Engine& engine;
  const Caller& caller;
  std::vector<XmlElement> items = exchange.envelope.operation.children();
};

}  // namespace besd
