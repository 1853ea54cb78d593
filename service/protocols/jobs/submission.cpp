#include "service/protocols/jobs/submission.h"

#include <limits>

#include "service/formats/xml/writing.h"

namespace besd {

namespace {

std::string jsdl_from_what_is_known(const Activity& activity) {
  return fmt::format(R"(<JobDefinition xmlns="{}"><JobDescription>)"
                     "<JobIdentification>{}{}</JobIdentification></JobDescription></JobDefinition>",
                     ns::jsdl, if_given("JobName", activity.name), if_given("JobProject", activity.project));
}

}  // namespace

Submission submission_of(JobReading reading, XmlElement definition) {
  return {.spec = std::move(reading.spec),
          .document = {definition.serialise(), jsdl_media_type},
          .credentials = std::move(reading.credentials),
          .findings = std::move(reading.findings),
          .sweep_size = reading.sweep_size,
          .swept_job = [make = std::move(reading.swept_job)](Count number) {
            JobReading job = make(number);
            return std::pair<JobSpec, Findings>(std::move(job.spec), std::move(job.findings));
          }};
}

XmlDocument jsdl_of(const DocumentedActivity& found) {
  const bool has_jsdl = found.document && found.document->media_type == jsdl_media_type;
  const std::string text = has_jsdl ? found.document->text : jsdl_from_what_is_known(found.activity);
  // The document was accepted once, so today's limit on nesting does not apply.
  return XmlDocument(text, std::numeric_limits<int>::max());
}

}  // namespace besd
