// libFuzzer targets for what we parse ourselves. $BESD_FUZZ_TARGET names the one to run.
// Refusing the input is fine; a crash, a hang or a broken round trip is not.
#include <cstdlib>

#include "common/process.h"
#include "dynattrs/model/hostlist.h"
#include "dynattrs/report/report.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/json/job_json.h"
#include "service/formats/json/token_json.h"
#include "service/formats/wire/context.h"
#include "service/model/activity/validation.h"
#include "service/protocols/auth/grid_map.h"
#include "service/protocols/soap/envelope.h"
#include "service/protocols/soap/filter_reader.h"
#include "service/protocols/web/byte_ranges.h"
#include "service/protocols/web/url_filter.h"

using namespace besd;
namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

// The path of a request up to the engine: the envelope, then the filter or gSOAP's typed reading.
void fuzz_soap(std::string_view input) {
  const XmlDocument document(input);
  Envelope envelope;
  envelope.read(document.root(), Time(), 0s);
  if (envelope.operation.name() == "GetFactoryAttributesDocument") read_filters(envelope.operation, 500);
  static SoapContext context;
  context.reset();
  const std::string operation = envelope.operation.serialise();
  context.set_input(operation);
  bes__GetActivityStatusesType statuses;
  besd__WriteActivityFileType upload;
  soap_begin_recv(context.get());
  envelope.operation.name() == "WriteActivityFile"
      ? upload.soap_get(context.get(), "besd:WriteActivityFile", nullptr)
      : statuses.soap_get(context.get(), "bes:GetActivityStatuses", nullptr);
}

void fuzz_jsdl(std::string_view input) {
  JobReading reading = read_job(XmlDocument(input).root());
  validate_job(reading.spec, reading.findings);
  decode_job_spec(encode(reading.spec));
}

// A request's fields, their JSDL, and the way back.
void fuzz_json_job(std::string_view input) {
  const Json object = parse_request_object(input);
  const JobRequest request =
      read_job_request(object, object.contains("failed") ? JobPurpose::rerun : JobPurpose::submit);
  const std::string made = make_job(request.options);
  std::optional<XmlDocument> document;
  try {
    document.emplace(made);
  } catch (const XmlError& error) {
    require(contains(error.what(), "more than"));  // Only our own limits may refuse what we wrote.
    return;
  }
  if (!request.jsdl.empty()) document.emplace(with_changes(request.jsdl, made));
  JobReading reading = read_job(document->root());
  reading.findings.rename_elements(field_behind);
  validate_job(reading.spec, reading.findings);
  json_text(job_request_json(reading.spec));
}

// The first line is a header's value or a query, and the rest a request for a token.
void fuzz_headers(std::string_view input) {
  const std::string_view line = input.substr(0, input.find('\n'));
  read_authorization(line);
  token_id_in(line);
  if (const auto range = wanted_range(line, 1000)) require(range->first <= range->end && range->end <= 1000);
  const auto sent = answer_of([&] { return sent_range(line); });
  require(!sent || !sent->bytes || sent->bytes->first < sent->bytes->end);
  require(answer_of([&] { return read_url_wait(line); }).value_or(0) == 0 || !line.empty());
  read_token_request(parse_request_object(input.substr(line.size())));
}

void fuzz_subject(std::string_view input) {
  const Subject subject = Subject::parse(input);
  require(Subject::parse(subject.text()).parts() == subject.parts());
}

void fuzz_hostlist(std::string_view input) {
  const Strings names = expand_hostlist(input, 1000);
  const Strings again = expand_hostlist(compress_hostlist(names));
  require(std::set(names.begin(), names.end()) == std::set(again.begin(), again.end()));
}

void fuzz_report(std::string_view input) {
  const Report report = read_report(input);
  require(read_report(write_report(report)).inventory == report.inventory);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const auto target =
      std::map<std::string, void (*)(std::string_view)>{
          {"soap", fuzz_soap},       {"jsdl", fuzz_jsdl},
          {"subject", fuzz_subject}, {"hostlist", fuzz_hostlist},
          {"report", fuzz_report},   {"json", fuzz_json_job},
          {"headers", fuzz_headers}, {"map", [](std::string_view input) { parse_grid_map(input, "map"); }}}
          .at(environment_value("BESD_FUZZ_TARGET"));
  try {
    target({data, size});
  } catch (const std::runtime_error&) {
    return 0;
  }
  return 0;
}
