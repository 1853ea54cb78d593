#include "common/log.h"
#include "service/protocols/soap/exchange.h"

namespace besd {

namespace {

SOAP_ENV__Fault* plain_fault(SoapContext& context, const char* code, const std::string& message) {
  auto* fault = context.make<SOAP_ENV__Fault>();
  fault->faultcode = soap_strdup(context.get(), code);
  fault->faultstring = soap_strdup(context.get(), clean_text(message).c_str());
  return fault;
}

template <class Detail>
Detail* with_message(SoapContext& context, const Refusal& refusal) {
  auto* detail = context.make<Detail>();
  detail->Message = clean_text(refusal.what());
  return detail;
}

template <class Detail>
Detail* with_status(SoapContext& context, const Refusal& refusal, const Activity* activity) {
  auto* detail = with_message<Detail>(context, refusal);
  if (activity != nullptr) detail->ActivityStatus = status_to_wire(context, *activity);
  return detail;
}

SOAP_ENV__Fault* fault_for(SoapContext& context, const Exchange& exchange, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    const bool submitting = exchange.envelope.operation.name() == "CreateActivity";
    return make_fault(context, submitting && refusal.kind() == Refusal::unavailable
                                   ? Refusal(Refusal::not_accepting, refusal.what())
                                   : refusal);
  } catch (const XmlError& malformed) {
    return make_fault(context,
                      {Refusal::invalid, fmt::format("line {}: {}", malformed.line, malformed.what())});
  } catch (const EnvelopeFault& fault) {
    return plain_fault(context, fault.code, fault.what());
  } catch (const std::exception& failure) {
    log_error("a request from {} failed: {}", exchange.request.peer->address, failure.what());
    return plain_fault(context, "SOAP-ENV:Server", failure.what());
  }
}

}  // namespace

SOAP_ENV__Fault* make_fault(SoapContext& context, const Refusal& refusal, const Activity* activity) {
  const bool ours = refusal.kind() == Refusal::unavailable || refusal.kind() == Refusal::not_accepting ||
                    refusal.kind() == Refusal::eventually;
  SOAP_ENV__Fault* fault = plain_fault(context, ours ? "SOAP-ENV:Server" : "SOAP-ENV:Client", refusal.what());
  SOAP_ENV__Detail& detail = *(fault->detail = context.make<SOAP_ENV__Detail>());
  Strings subjects;
  for (const auto& subject : refusal.subjects()) subjects.push_back(clean_text(subject));
  switch (refusal.kind()) {
    case Refusal::not_authorized:
      detail.bes__NotAuthorizedFault = context.make<bes__NotAuthorizedFaultType>();
      break;
    case Refusal::not_accepting:
      detail.bes__NotAcceptingNewActivitiesFault = context.make<bes__NotAcceptingNewActivitiesFaultType>();
      break;
    case Refusal::unsupported:
      detail.bes__UnsupportedFeatureFault = context.make<bes__UnsupportedFeatureFaultType>();
      detail.bes__UnsupportedFeatureFault->Feature = subjects;
      break;
    case Refusal::invalid:
      detail.bes__InvalidRequestMessageFault =
          with_message<bes__InvalidRequestMessageFaultType>(context, refusal);
      detail.bes__InvalidRequestMessageFault->InvalidElement = subjects;
      break;
    case Refusal::unknown_activity:
      detail.bes__UnknownActivityIdentifierFault =
          with_message<bes__UnknownActivityIdentifierFaultType>(context, refusal);
      break;
    case Refusal::wrong_state:
      detail.bes__CantApplyOperationToCurrentStateFault =
          with_status<bes__CantApplyOperationToCurrentStateFaultType>(context, refusal, activity);
      break;
    case Refusal::eventually:
      detail.bes__OperationWillBeAppliedEventuallyFault =
          with_status<bes__OperationWillBeAppliedEventuallyFaultType>(context, refusal, activity);
      break;
    case Refusal::unavailable:
      fault->detail = nullptr;
      break;
  }
  return fault;
}

void set_reply_header(SoapContext& context, const Exchange& exchange, const std::string& action) {
  SOAP_ENV__Header* header = context.get()->header = context.make<SOAP_ENV__Header>();
  header->wsa__Action = action;
  header->wsa__RelatesTo = exchange.envelope.message_id;
}

std::string fault_message(SoapContext& context, const Exchange& exchange, const std::exception_ptr& error) {
  soap* gsoap = context.get();
  const bool managing = exchange.envelope.operation.space() == ns::management;
  set_reply_header(context, exchange,
                   managing ? fmt::format("{}/BESManagementPortType/Fault", ns::management)
                            : fmt::format("{}/BESFactoryPortType/Fault", ns::factory));
  gsoap->fault = fault_for(context, exchange, error);
  gsoap->encodingStyle = nullptr;
  soap_set_version(gsoap, 1);
  for (int (*const step)(soap*) :
       {soap_begin_send, soap_envelope_begin_out, soap_putheader, soap_body_begin_out, soap_putfault,
        soap_body_end_out, soap_envelope_end_out, soap_end_send})
    step(gsoap);
  return context.take_output();
}

}  // namespace besd
