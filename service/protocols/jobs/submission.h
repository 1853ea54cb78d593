// JSDL on its way to the service and back. Both protocols describe every job in JSDL.
#pragma once

#include "service/core/service/service.h"
#include "service/formats/jsdl/jsdl.h"

namespace besd {

// `reading` is of `definition`, whose passwords read_job() has masked.
Submission submission_of(JobReading reading, XmlElement definition);
// For a job that came with no JSDL, the document says what little is known.
XmlDocument jsdl_of(const DocumentedActivity& found);

}  // namespace besd
