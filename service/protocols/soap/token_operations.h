// The operations on tokens, and on sign-ins to the status page.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

void create_token(const SharedExchange& exchange);
void list_tokens(const SharedExchange& exchange);
void revoke_token(const SharedExchange& exchange);
void create_page_link(const SharedExchange& exchange);
void list_sign_ins(const SharedExchange& exchange);
void revoke_sign_in(const SharedExchange& exchange);

}  // namespace besd
