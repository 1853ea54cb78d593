// The table of operations. Each operation reads its request, makes one call to the service and writes the
// answer.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

struct Operation {
  // Where the operation runs.
  enum Cost {
    light,        // On the network thread, unless the request is large.
    reads_store,  // As `light`, but a large request runs as a listing.
    heavy,        // Always as a listing.
  };

  std::string_view space;
  std::string_view name;
  Action action;  // Checked before the request is read.
  Cost cost;
  // Replies, now or later, or else throws.
  void (*run)(const SharedExchange& exchange);
};

// Null if there is none.
const Operation* find_operation(XmlElement element);

}  // namespace besd
