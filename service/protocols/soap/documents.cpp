#include "service/protocols/soap/documents.h"

#include "service/protocols/jobs/submission.h"

namespace besd {

namespace {

// `beside` takes what is no part of the job's description.
void read_beside_job(XmlElement element, JobReading& reading, Submission& beside) {
  Strings& awaited = reading.spec.awaited_files;
  if (element.is(ns::own, "SubmitKey")) {
    if (!beside.key) beside.key.emplace();
    reading.findings.read_from(element, "key");
    reading.findings.text_once(element, *beside.key);
  } else if (element.is(ns::own, "InputDigest")) {
    reading.findings.read_from(element, "input_digest");
    reading.findings.text_once(element, beside.input_digest);
  } else if (element.is(ns::own, "AwaitConfirmation")) {
    beside.awaits_confirmation = true;
    reading.findings.read_from(element, "moved_from");
    reading.findings.text_once(element, beside.moved_from);
  } else if (element.is(ns::own, "AskScheduler")) {
    const std::optional<bool> flag = parse_boolean(element.trimmed_text());
    if (!flag) reading.findings.invalid(element, "it must be true or false");
    beside.asks_scheduler = flag.value_or(false);
  } else if (element.is(ns::own, "Content")) {
    beside.contents.push_back(element.trimmed_text());
  } else if (element.is(ns::own, "AwaitFile") || element.is(ns::own, "AwaitArchive")) {
    reading.findings.read_from(element, fmt::format("awaited_files.{}", awaited.size()));
    awaited.push_back(element.trimmed_text());
    if (element.name() == "AwaitArchive") reading.spec.awaited_archives.push_back(awaited.back());
  } else if (element.is(ns::own, "AwaitManifest")) {
    reading.findings.read_from(element, fmt::format("awaited_files.{}", awaited.size()));
    reading.findings.text_once(element, reading.spec.awaited_manifest);
    awaited.push_back(element.trimmed_text());
  } else {
    reading.findings.unread(element);
  }
}

Submission read_document(XmlElement request, std::optional<CallerFacts>& caller) {
  const XmlElement document = request.child("ActivityDocument");
  const XmlElement definition = document.child("JobDefinition");
  if (!definition) refuse_value("ActivityDocument", "the request needs one, with a jsdl:JobDefinition in it");

  JobReading reading = read_job(definition);
  Submission beside;
  for (const XmlElement parent : {request, document}) {
    for (const XmlElement element : parent.children()) {
      if (element.is(ns::own, "Caller")) {
        if (caller) reading.findings.invalid(element, "a job has only one");
        caller = read_caller(element, reading.findings);
      } else if (element != document && element != definition) {
        read_beside_job(element, reading, beside);
      }
    }
  }
  Submission submission = submission_of(std::move(reading), definition);
  submission.key = std::move(beside.key);
  submission.input_digest = std::move(beside.input_digest);
  submission.awaits_confirmation = beside.awaits_confirmation;
  submission.moved_from = std::move(beside.moved_from);
  submission.contents = std::move(beside.contents);
  submission.asks_scheduler = beside.asks_scheduler;
  return submission;
}

}  // namespace

Submission read_submission(XmlElement request, const OptionRules& rules) {
  std::optional<CallerFacts> caller;
  Submission submission = read_document(request, caller);
  settle_submission(submission, std::move(caller), rules);
  return submission;
}

Submission read_preview(XmlElement request, const OptionRules& rules) {
  std::optional<CallerFacts> caller;
  Submission submission = read_document(request, caller);
  settle_preview(submission, rules);
  return submission;
}

std::string job_definition_of(const DocumentedActivity& found) {
  const XmlDocument document = jsdl_of(found);
  document.root().move_to_space(ns::factory, "bes");
  return document.root().serialise();
}

}  // namespace besd
