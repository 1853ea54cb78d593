// /bes: reads the envelope, finds out who is calling, and runs the operation. The endpoint also serves the
// contract.
#pragma once

#include "service/core/service/service.h"
#include "service/protocols/auth/authenticator.h"
#include "service/protocols/routes/request_limits.h"
#include "service/protocols/routes/route.h"

namespace besd {

// What all SOAP requests share. Each part does its own locking.
struct SoapEndpoint {
  const Service& service;
  Authenticator& authenticator;
  WorkerPools& pools;
  const RequestLimits limits;

  std::vector<Route> routes();
};

// One document, with every schema inside. `address` is the URL that the client used.
std::string served_wsdl(const std::string& address);
// /bes/legacy has the names of the earlier BES schema.
bool is_legacy_address(std::string_view address);

}  // namespace besd
