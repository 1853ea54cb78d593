// Errors as the faults of BES.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

SOAP_ENV__Fault* make_fault(SoapContext& context, const Refusal& refusal);
// For an error that spoils the whole request.
SOAP_ENV__Fault* fault_for(SoapContext& context, const Exchange& exchange, const std::exception_ptr& error);

}  // namespace besd
