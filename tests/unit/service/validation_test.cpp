// These jobs come from no reader, as a second protocol's would.
#include "service/model/activity/validation.h"

#include "tests/unit/support/unit.h"

namespace {

std::string problems_with(const JobSpec& spec) {
  Findings findings;
  validate_job(spec, findings);
  Strings texts;
  for (const Finding& finding : findings.all()) texts.push_back(finding.text());
  return join(texts, "\n");
}

}  // namespace

TEST(a_sound_job_has_no_findings) {
  CHECK_TEXT(problems_with({.executable = "x", .wall_seconds = 60, .limits = {{"cpu", 5}}}), "");
  CHECK_TEXT(problems_with({.transfers = {{"in/f", "https://ann@example.org/f"}}}), "");
}

TEST(every_problem_of_a_job_is_found_without_a_reader) {
  const std::string problems = problems_with({.name = std::string(1025, 'n'),
                                              .executable = "x",
                                              .arguments = {"ok", std::string("a\0b", 3)},
                                              .environment = {{"A=B", "c"}},
                                              .wall_seconds = 0,
                                              .limits = {{"speed", 1}},
                                              .needs = {.processors = 0, .traits = {""}},
                                              .transfers = {{"../f", "gopher://example.org/f"}},
                                              .awaited_files = {"/f"}});
  for (const char* expected :
       {"name: it is longer", "arguments.1: it holds a zero byte",
        "environment.A=B: ", "wall_seconds: ", "limits.speed: ", "needs: a number",
        "needs.traits.0: ", "transfers.0.file: ", "transfers.0.source: the URI scheme", "awaited_files.0: "})
    CHECK_HAS(problems, expected);
  CHECK_HAS(problems_with({}), "the job has no Executable");
}

TEST(a_finding_never_quotes_a_password) {
  for (const char* uri : {"ftp://ann:secret@example.org/f", "ftp://ann:secret/1@example.org/f",
                          "gopher://ann:secret@example.org/f", "gopher://ann:secret/1@example.org/f"}) {
    const std::string problems = problems_with({.transfers = {{"f", uri}}});
    CHECK_HAS(problems, "transfers.0.source: ");
    CHECK(!contains(problems, "secret"));
  }
}

TEST(a_finding_speaks_of_the_element_that_the_reader_named) {
  Findings findings;
  findings.note_origin("wall_seconds", {12, "WallTimeLimit"});
  validate_job({.executable = "x", .wall_seconds = 0}, findings);
  CHECK(findings.all().size() == 1 && findings.all()[0].line == 12);
  CHECK_HAS(error_of([&] { findings.refuse_if_any(); }), "WallTimeLimit: it must be from 1");
}
