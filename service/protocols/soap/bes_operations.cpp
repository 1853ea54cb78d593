// The operations of BES-Factory and BES-Management. gSOAP calls these by name; a Refusal
// thrown here becomes the fault.
#include <algorithm>

#include "service/formats/jsdl/jsdl.h"
#include "service/protocols/soap/exchange.h"
#include "service/protocols/soap/filter_reader.h"

using namespace besd;
namespace {

constexpr size_t longest_submit_key = 256;
constexpr size_t largest_documents_reply = 32 << 20;

void read_beside_job(XmlElement element, Submission& submission, Findings& findings) {
  Strings& awaited = submission.spec.awaited_files;
  if (element.is(ns::own, "SubmitKey")) {
    findings.text_once(element, submission.key);
    if (submission.key.empty() || submission.key.size() > longest_submit_key)
      findings.invalid(element, fmt::format("it must have 1 to {} bytes", longest_submit_key));
  } else if (element.is(ns::own, "AwaitFile")) {
    if (!stays_inside_folder(awaited.emplace_back(element.trimmed_text())))
      findings.invalid(element, "it must name a file inside the job's folder");
  } else {
    findings.unread(element);
  }
}

// A job that went straight to the scheduler has no document, so it gets one that says what is known.
std::string document_of(const StoreReader& store, const Activity& activity) {
  const auto element = [](std::string_view name, const std::string& text) {
    return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>", name, xml_escaped(text));
  };
  const XmlDocument document(
      store.document(activity.id)
          .value_or(fmt::format(
              R"(<JobDefinition xmlns="{}"><JobDescription><JobIdentification>{}{}</JobIdentification></JobDescription></JobDefinition>)",
              ns::jsdl, element("JobName", activity.name), element("JobProject", activity.project))),
      std::numeric_limits<int>::max());
  document.root().move_to_space(ns::factory, "bes");
  return document.root().serialise();
}

}  // namespace

int __bes__CreateActivity(soap* gsoap, bes__CreateActivityType* /*request*/,
                          bes__CreateActivityResponseType& reply) {
  const Call call(gsoap);
  authorize(call.caller, Action::submit);
  const XmlElement document = call.exchange.envelope.operation.child("ActivityDocument");
  const XmlElement definition = document.child("JobDefinition");
  if (!definition) refuse_value("ActivityDocument", "the request needs one, with a jsdl:JobDefinition in it");
  JobReading reading = read_job(definition);
  Submission submission{std::move(reading.spec), definition.serialise(), std::move(reading.credentials)};
  for (const XmlElement parent : {call.exchange.envelope.operation, document}) {
    for (const XmlElement element : parent.children()) {
      if (element != document && element != definition)
        read_beside_job(element, submission, reading.findings);
    }
  }
  reading.findings.refuse_if_any();
  Strings& awaited = submission.spec.awaited_files;
  std::ranges::sort(awaited);
  awaited.erase(std::unique(awaited.begin(), awaited.end()), awaited.end());

  const ActivityId id = call.engine.submit(call.caller, std::move(submission));
  reply.ActivityIdentifier = reference_to_wire(call.context, call.exchange.address, std::to_string(id));
  reply.besd__Ignored = reading.findings.texts(Finding::ignored);
  return SOAP_OK;
}

int __bes__GetActivityStatuses(soap* gsoap, bes__GetActivityStatusesType* request,
                               bes__GetActivityStatusesResponseType& reply) {
  const Call call(gsoap);
  const auto store = call.engine.parts().store.read();
  call.answer_each(Action::read_state, *store, request->ActivityIdentifier, reply.Response,
                   [&](auto& item, const Activity& activity) {
                     item.ActivityStatus = status_to_wire(call.context, activity);
                   });
  reply.besd__Scheduler = scheduler_to_wire(call.context, call.engine.parts().backend.contact());
  return SOAP_OK;
}

int __bes__GetActivityDocuments(soap* gsoap, bes__GetActivityDocumentsType* request,
                                bes__GetActivityDocumentsResponseType& reply) {
  const Call call(gsoap);
  const auto store = call.engine.parts().store.read();
  size_t size = 0;
  call.answer_each(Action::read_contents, *store, request->ActivityIdentifier, reply.Response,
                   [&](auto& item, const Activity& activity) {
                     if (size > largest_documents_reply)
                       refuse_value("ActivityIdentifier",
                                    "the documents come to more than 32 MiB; ask for fewer at a time");
                     item.__any = document_of(*store, activity);
                     size += item.__any.size();
                   });
  return SOAP_OK;
}

int __bes__TerminateActivities(soap* gsoap, bes__TerminateActivitiesType* request,
                               bes__TerminateActivitiesResponseType& reply) {
  const Call call(gsoap);
  for (const Answer<Activity>& answer :
       call.engine.terminate(call.caller, call.ids(request->ActivityIdentifier))) {
    auto& item = call.add_item(reply.Response, request->ActivityIdentifier);
    item.Terminated = answer && answer->state == State::cancelled;
    if (!answer) {
      item.Fault = make_fault(call.context, answer.error());
    } else if (!answer->has_ended()) {
      item.Fault =
          make_fault(call.context,
                     {Refusal::eventually,
                      fmt::format("activity {} is being terminated, and has not ended yet", answer->id)},
                     &*answer);
    } else if (!item.Terminated) {
      item.Fault = make_fault(call.context,
                              {Refusal::wrong_state, fmt::format("activity {} has already ended as {}",
                                                                 answer->id, name_of(answer->state))},
                              &*answer);
    }
  }
  return SOAP_OK;
}

int __bes__GetFactoryAttributesDocument(soap* gsoap, bes__GetFactoryAttributesDocumentType* /*request*/,
                                        bes__GetFactoryAttributesDocumentResponseType& reply) {
  const Call call(gsoap);
  Exchange& exchange = call.exchange;
  authorize(call.caller, Action::list);
  const Queries queries(call.engine);
  const Filter filter = read_filters(exchange.envelope.operation, exchange.service.settings.filter_terms);
  const auto answer = std::make_shared<const FilterAnswer>(queries.filter(call.caller, filter));
  if (const auto deadline = queries.wait_until(filter, *answer, exchange.request.received)) {
    exchange.wait = [self = exchange.shared_from_this(), seen = answer->last_change, until = *deadline] {
      self->service.engine.changes().subscribe(
          seen, until, [self] { self->service.lanes.listings.post([self] { dispatch(self); }); });
    };
    return SOAP_OK;
  }
  exchange.lists = answer;
  WireAttributes& document =
      *(reply.FactoryResourceAttributesDocument = attributes_to_wire(call.context, *answer));
  document.CommonName = "besd";
  document.LongDescription = "besd " BESD_VERSION;
  document.NamingProfile = {"http://schemas.ggf.org/bes/2006/08/bes/naming/BasicWSAddressing"};
  for (const std::string_view extension : {ns::basic_filter_extension, ns::filter, ns::own, ns::staging})
    document.BESExtension.emplace_back(extension);
  document.LocalResourceManagerType = call.engine.parts().backend.manager_uri();
  return SOAP_OK;
}

int __bes__StopAcceptingNewActivities(soap* gsoap, bes_mgmt__StopAcceptingNewActivitiesType* /*request*/,
                                      bes_mgmt__StopAcceptingNewActivitiesResponseType& /*reply*/) {
  const Call call(gsoap);
  call.engine.set_accepting(call.caller, false);
  return SOAP_OK;
}

int __bes__StartAcceptingNewActivities(soap* gsoap, bes_mgmt__StartAcceptingNewActivitiesType* /*request*/,
                                       bes_mgmt__StartAcceptingNewActivitiesResponseType& /*reply*/) {
  const Call call(gsoap);
  call.engine.set_accepting(call.caller, true);
  return SOAP_OK;
}
