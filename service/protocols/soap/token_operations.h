// The operations on tokens.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

void create_token(const SharedExchange& exchange);
void list_tokens(const SharedExchange& exchange);
void revoke_token(const SharedExchange& exchange);
void create_page_link(const SharedExchange& exchange);

}  // namespace besd
