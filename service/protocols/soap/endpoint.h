// POST /bes: reads the envelope, finds out who is calling, and has gSOAP dispatch the operation
// on the lane that suits it.
#pragma once

#include "service/core/engine/queries.h"
#include "service/protocols/auth/authenticator.h"
#include "service/protocols/http/message.h"
#include "service/protocols/routes/fragment_cache.h"

namespace besd {

struct SoapSettings {
  std::int64_t nesting = 64;
  std::int64_t vector_length = 10'000;
  std::int64_t filter_terms = 500;
  std::int64_t clock_skew_seconds = 300;
};

struct SoapService {
  SoapSettings settings;
  Engine& engine;
  Authenticator& authenticator;
  Lanes& lanes;
  FragmentCache summaries;
  FragmentCache nodes;
};

// `address` is the URL that the client used, which goes into references.
void serve_soap(SoapService& service, Request request, std::string address, Respond respond);
// One document, with every schema inside it.
std::string served_wsdl(const std::string& address);
// What the earlier BES schema calls things, for /bes/legacy.
bool is_legacy_address(std::string_view address);

}  // namespace besd
