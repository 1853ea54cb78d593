#include "common/failure.h"
#include "service/formats/wire/convert.h"

namespace besd {

besd__TokenType* token_to_wire(SoapContext& context, const AccessToken& token) {
  auto* wire = context.make<besd__TokenType>();
  wire->id = token.id;
  wire->name = unless_empty(token.name);
  wire->owner = clean_text(token.owner.name);
  wire->ownerKind = name_of(token.owner.kind);
  wire->created = format_time(token.created);
  wire->expires = format_time(token.expires);
  wire->readOnly = token.is_read_only;
  return wire;
}

AccessToken token_from_wire(const besd__TokenType* wire) {
  if (wire == nullptr) fail("the service sent no token");
  return {.id = wire->id,
          .name = wire->name.value_or(""),
          .owner = {from_name<Owner::Kind>(wire->ownerKind).value_or(Owner::Kind::login), wire->owner},
          .created = parse_time(wire->created).value_or(Time()),
          .expires = parse_time(wire->expires).value_or(Time()),
          .is_read_only = wire->readOnly};
}

}  // namespace besd
