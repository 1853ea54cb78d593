// JSDL on its way to the service and back. Both protocols describe every job in JSDL.
#pragma once

#include "service/core/service/service.h"
#include "service/formats/jsdl/caller_element.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/sbatch/option_rules.h"

namespace besd {

// `reading` is of `definition`, whose passwords read_job() has masked.
Submission submission_of(JobReading reading, XmlElement definition);
// The last step of reading a submission. From here on, what the job's directives and options say is in the
// job's own fields.
void settle_submission(Submission& submission, std::optional<CallerFacts> caller, const OptionRules& rules);
// The same for a job that will not run. It needs no caller, so that no secret goes to a site that is only
// asked.
void settle_preview(Submission& submission, const OptionRules& rules);
// Throws a Refusal if the site does not allow a change.
JobUpdate update_of(const JobChanges& changes, const OptionRules& rules);
// For a number, or for the scheduler's id with its prefix. Nothing for any other text.
std::optional<ActivityId> activity_named(const Service& service, const Caller& caller,
                                         const std::string& text);
// For a job that came with no JSDL, the document says what little is known.
XmlDocument jsdl_of(const DocumentedActivity& found);

}  // namespace besd
