#include "service/protocols/soap/documents.h"

#include <limits>

#include "service/formats/jsdl/jsdl.h"

namespace besd {

namespace {

void read_beside_job(XmlElement element, JobReading& reading, std::optional<std::string>& key,
                     std::string& input_digest) {
  Strings& awaited = reading.spec.awaited_files;
  if (element.is(ns::own, "SubmitKey")) {
    if (!key) key.emplace();
    reading.findings.read_from(element, "key");
    reading.findings.text_once(element, *key);
  } else if (element.is(ns::own, "InputDigest")) {
    reading.findings.read_from(element, "input_digest");
    reading.findings.text_once(element, input_digest);
  } else if (element.is(ns::own, "AwaitFile") || element.is(ns::own, "AwaitArchive")) {
    reading.findings.read_from(element, fmt::format("awaited_files.{}", awaited.size()));
    awaited.push_back(element.trimmed_text());
    if (element.name() == "AwaitArchive") reading.spec.awaited_archives.push_back(awaited.back());
  } else {
    reading.findings.unread(element);
  }
}

// For a job that came with no JSDL.
std::string jsdl_from_what_is_known(const Activity& activity) {
  const auto element = [](std::string_view name, const std::string& text) {
    return text.empty() ? "" : fmt::format("<{0}>{1}</{0}>", name, xml_escaped(text));
  };
  return fmt::format(R"(<JobDefinition xmlns="{}"><JobDescription>)"
                     "<JobIdentification>{}{}</JobIdentification></JobDescription></JobDefinition>",
                     ns::jsdl, element("JobName", activity.name), element("JobProject", activity.project));
}

}  // namespace

Submission read_submission(XmlElement request) {
  const XmlElement document = request.child("ActivityDocument");
  const XmlElement definition = document.child("JobDefinition");
  if (!definition) refuse_value("ActivityDocument", "the request needs one, with a jsdl:JobDefinition in it");

  JobReading reading = read_job(definition);
  std::optional<std::string> key;
  std::string input_digest;
  for (const XmlElement parent : {request, document}) {
    for (const XmlElement element : parent.children()) {
      if (element != document && element != definition) read_beside_job(element, reading, key, input_digest);
    }
  }
  return {.spec = std::move(reading.spec),
          .document = {definition.serialise(), jsdl_media_type},
          .credentials = std::move(reading.credentials),
          .key = std::move(key),
          .input_digest = std::move(input_digest),
          .findings = std::move(reading.findings),
          .sweep_size = reading.sweep_size,
          .swept_job = [make = std::move(reading.swept_job)](Count number) {
            JobReading job = make(number);
            return std::pair<JobSpec, Findings>(std::move(job.spec), std::move(job.findings));
          }};
}

std::string job_definition_of(const DocumentedActivity& found) {
  const bool has_jsdl = found.document && found.document->media_type == jsdl_media_type;
  const std::string text = has_jsdl ? found.document->text : jsdl_from_what_is_known(found.activity);
  // It was accepted once, so today's limit on nesting does not apply.
  const XmlDocument document(text, std::numeric_limits<int>::max());
  document.root().move_to_space(ns::factory, "bes");
  return document.root().serialise();
}

}  // namespace besd
