// The operations about what jobs use: one by one, in totals, and as notices.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

void get_activity_use(const SharedExchange& exchange);
void get_use_report(const SharedExchange& exchange);
void list_notices(const SharedExchange& exchange);

}  // namespace besd
