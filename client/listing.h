// Listings of activities. bes asks for them in JSON, which bes reads several times as fast as SOAP.
#pragma once

#include "client/remote_service.h"
#include "service/formats/json/listing_reader.h"

namespace besd {

// `terms` are parameters of the JSON route, as filter_term() writes them.
Listing find_page(RemoteService& service, const std::string& terms, unsigned limit);
// Every match after the cursor, a page at a time.
Listing find_all(RemoteService& service, const std::string& terms, const std::string& after = "");

}  // namespace besd
