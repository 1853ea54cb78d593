#include "service/protocols/soap/faults.h"

#include "common/log.h"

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
Detail* with_status(SoapContext& context, const Refusal& refusal) {
  auto* detail = with_message<Detail>(context, refusal);
  if (refusal.activity() != nullptr) detail->ActivityStatus = status_to_wire(context, *refusal.activity());
  return detail;
}

}  // namespace

SOAP_ENV__Fault* fault_for(SoapContext& context, const Exchange& exchange, const std::exception_ptr& error) {
  try {
    std::rethrow_exception(error);
  } catch (const Refusal& refusal) {
    // BES has a fault for a service that cannot take a job just now.
    if (exchange.operation_name == "CreateActivity" && refusal.kind() == Refusal::unavailable)
      return make_fault(context, {Refusal::not_accepting, refusal.what()});
    return make_fault(context, refusal);
  } catch (const XmlError& malformed) {
    return make_fault(context,
                      {Refusal::invalid, fmt::format("line {}: {}", malformed.line, malformed.what())});
  } catch (const EnvelopeFault& fault) {
    return plain_fault(context, fault.code, fault.what());
  } catch (const std::exception& failure) {
    log_error("a request from {} failed: {}", exchange.visit->request.peer->address, failure.what());
    return plain_fault(context, "SOAP-ENV:Server", failure.what());
  }
}

SOAP_ENV__Fault* make_fault(SoapContext& context, const Refusal& refusal) {
  const bool ours = refusal.kind() == Refusal::unavailable || refusal.kind() == Refusal::not_accepting ||
                    refusal.kind() == Refusal::eventually || refusal.kind() == Refusal::internal;
  SOAP_ENV__Fault* fault = plain_fault(context, ours ? "SOAP-ENV:Server" : "SOAP-ENV:Client", refusal.what());
  fault->detail = context.make<SOAP_ENV__Detail>();
  SOAP_ENV__Detail& detail = *fault->detail;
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
          with_status<bes__CantApplyOperationToCurrentStateFaultType>(context, refusal);
      break;
    case Refusal::eventually:
      detail.bes__OperationWillBeAppliedEventuallyFault =
          with_status<bes__OperationWillBeAppliedEventuallyFaultType>(context, refusal);
      break;
    case Refusal::unavailable:
    case Refusal::internal:
      fault->detail = nullptr;
      break;
  }
  return fault;
}

}  // namespace besd
