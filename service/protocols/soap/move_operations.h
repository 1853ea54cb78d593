// The operations by which a client chooses among services, and moves a job from one to another.
#pragma once

#include "service/protocols/soap/exchange.h"

namespace besd {

void preview_activity(const SharedExchange& exchange);
void withdraw_activities(const SharedExchange& exchange);
void confirm_activities(const SharedExchange& exchange);
void export_activities(const SharedExchange& exchange);

}  // namespace besd
