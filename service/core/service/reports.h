// Totals of what jobs were allocated and used, from one transaction of the store.
#pragma once

#include "service/core/service/service_parts.h"

namespace besd {

// The question's filter says what its caller may see. Throws a Refusal if the answer would be too large.
UseReport make_report(const ServiceParts& parts, const ReportQuestion& question);

}  // namespace besd
