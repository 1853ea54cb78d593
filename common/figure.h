// A row in a table of figures. Both protocols and the client walk such tables, and know no figure by name.
#pragma once

#include <optional>

#include "common/tables.h"

// A row's name, and the way to the member of that name in gSOAP's type.
#define BESD_AS(name) #name, [](auto& wire) -> auto& { return wire.name; }

namespace besd {

// A number under one name in SOAP, JSON and CSV.
template <class Holder, class Number, class InWire>
struct Figure {
  std::optional<Number> Holder::* value;
  const char* name;
  InWire in_wire;  // Gives the member of gSOAP's type, so the schema must have the attribute.
};
template <class Holder, class Number, class InWire>
Figure(std::optional<Number> Holder::*, const char*, InWire) -> Figure<Holder, Number, InWire>;

}  // namespace besd
