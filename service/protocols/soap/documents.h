// A job's JSDL, on its way in and on its way out. JSDL is handled as XML, since gSOAP drops what gSOAP does
// not know.
#pragma once

#include "service/core/service/service.h"
#include "service/formats/sbatch/option_rules.h"
#include "service/formats/xml/document.h"

namespace besd {

// From a CreateActivity.
Submission read_submission(XmlElement request, const OptionRules& rules);
Submission read_preview(XmlElement request, const OptionRules& rules);

// A bes:JobDefinition.
std::string job_definition_of(const DocumentedActivity& found);

}  // namespace besd
