// The table of operations. Each reads its request, makes one call to the service and writes the answer.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

struct Operation {
  // Where it runs.
  enum Cost {
    light,        // On the network thread, unless its request is large.
    reads_store,  // The same, but a large one is a listing.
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
