// bes validate: what the service would refuse or ignore, found offline with the service's own reader.
#include <iostream>

#include "client/commands.h"
#include "client/schema_check.h"
#include "common/json.h"
#include "service/formats/jsdl/jsdl.h"
#include "service/formats/sbatch/typed_request.h"
#include "service/model/activity/validation.h"

namespace besd {

namespace {

struct Remark {
  long line;
  std::string kind;  // "invalid", "unsupported", "schema", "ignored" or "note".
  std::string message;
};

void check_job(JobReading& reading) {
  settle_options(reading.spec, {}, reading.findings);
  validate_job(reading.spec, reading.findings);
}

// Leaves in the reading the findings of the first job that would be refused.
void check_sweep(JobReading& reading, std::vector<Remark>& remarks) {
  constexpr Count most_checked = 100'000;
  std::string note = fmt::format("the sweep gives {} jobs", reading.sweep_size);
  if (reading.sweep_size > most_checked)
    note += ", more than a site takes by default, and only the first was checked";
  for (Count number = 2; reading.sweep_size <= most_checked && number <= reading.sweep_size &&
                         !reading.findings.forbid_the_job();
       ++number) {
    JobReading job = reading.swept_job(number);
    check_job(job);
    if (!job.findings.forbid_the_job()) continue;
    reading.findings = job.findings;
    note += fmt::format(", and job {} would be refused", number);
  }
  remarks.push_back({1, "note", note});
}

std::vector<Remark> remarks_on(const std::string& text, bool strict) {
  try {
    const XmlDocument document(text);
    std::vector<Remark> remarks;
    for (const SchemaError& error : strict ? schema_errors_in(text) : std::vector<SchemaError>{})
      remarks.push_back({error.line, "schema", error.message});
    JobReading reading = read_job(document.root());
    check_job(reading);
    if (reading.sweep_size > 0) check_sweep(reading, remarks);
    for (const Finding& finding : reading.findings.all()) {
      remarks.push_back(
          {finding.line, std::array{"invalid", "unsupported", "ignored"}.at(finding.kind), finding.text()});
    }
    if (reading.spec.executable.empty() && !reading.spec.application.empty()) {
      const long line = document.root().child("JobDescription").child("Application").line();
      remarks.push_back({line, "note",
                         "the job runs only where the settings define the application " +
                             in_quotes(reading.spec.application)});
    }
    std::ranges::stable_sort(remarks, {}, &Remark::line);
    return remarks;
  } catch (const XmlError& error) {
    return {{error.line, "invalid", error.what()}};
  }
}

}  // namespace

int validate_files(const GlobalOptions& global, const Strings& files, bool strict) {
  Json results = Json::array();
  bool all_readable = true;
  for (const auto& file : files) {
    const std::vector<Remark> remarks = remarks_on(read_file(file == "-" ? "/dev/stdin" : file), strict);
    const bool readable = std::ranges::all_of(
        remarks, [](const Remark& remark) { return remark.kind == "ignored" || remark.kind == "note"; });
    all_readable = all_readable && readable;
    Json& result = results.emplace_back(Json{{"file", file}, {"ok", readable}, {"findings", Json::array()}});
    for (const Remark& remark : remarks) {
      result["findings"].push_back(
          {{"line", remark.line}, {"kind", remark.kind}, {"message", remark.message}});
      if (!global.json)
        std::cerr << printable(file) << ':' << remark.line << ": " << remark.kind << ": "
                  << printable(remark.message) << '\n';
    }
    if (readable && !global.json) std::cout << printable(file) << ": ok\n";
  }
  if (global.json) std::cout << json_text({{"files", results}}) << '\n';
  return all_readable ? 0 : 1;
}

}  // namespace besd
