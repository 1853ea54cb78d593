#include "service/formats/jsdl/jsdl.h"

#include <fmt/format.h>

#include "service/model/activity/validation.h"
#include "tests/unit/support/unit.h"
namespace {

std::string wrapped(std::string_view description) {
  return fmt::format(
      R"(<JobDefinition xmlns="{}" xmlns:p="{}" xmlns:x="urn:x"><JobDescription>{}</JobDescription></JobDefinition>)",
      ns::jsdl, ns::posix, description);
}

// As the service sees a job: read, and then validated.
JobReading read_and_validate(std::string_view text) {
  JobReading reading = read_job(XmlDocument(text).root());
  validate_job(reading.spec, reading.findings);
  return reading;
}

JobReading with_program(const std::string& rest, const std::string& inside = "") {
  return read_and_validate(wrapped(rest + "<Application><p:POSIXApplication><p:Executable>a</p:Executable>" +
                                   inside + "</p:POSIXApplication></Application>"));
}

Requirements needs_of(const std::string& resources) {
  const JobReading reading = with_program("<Resources>" + resources + "</Resources>");
  reading.findings.refuse_if_any();
  return reading.spec.needs;
}

std::string refusal_of(const JobReading& reading) {
  return error_of([&] { reading.findings.refuse_if_any(); });
}

}  // namespace

TEST(an_untidy_file_reads_like_a_tidy_one) {
  const auto read = [](const char* name) {
    return read_and_validate(read_file(Path(BESD_FIXTURES "/jobs") / name));
  };
  const JobReading tidy = read("tidy.jsdl");
  const JobReading untidy = read("untidy.jsdl");
  CHECK(tidy.findings.all().empty() && tidy.spec.arguments == Strings{"-n", " naïve "} &&
        tidy.spec.transfers.size() == 2);
  CHECK(untidy.findings.all().size() == 1 && untidy.findings.all()[0].kind == Finding::ignored);
  CHECK(encode(tidy.spec) == encode(untidy.spec));
}

TEST(ranges) {
  CHECK(
      needs_of(
          R"(<TotalCPUCount><LowerBoundedRange exclusiveBound="true">2</LowerBoundedRange></TotalCPUCount>)")
          .processors == 3U);
  CHECK(needs_of("<TotalCPUCount><Exact>8</Exact><Range><LowerBound>3.5</LowerBound><UpperBound>5</"
                 "UpperBound></Range></TotalCPUCount>")
            .processors == 4U);
  CHECK(needs_of("<TotalCPUCount><UpperBoundedRange>9</UpperBoundedRange></TotalCPUCount>").processors == 1U);
  CHECK(needs_of(
            "<IndividualPhysicalMemory><UpperBoundedRange>2e9</UpperBoundedRange></IndividualPhysicalMemory>")
            .memory_per_node == 2'000'000'000U);
  CHECK(needs_of("<TotalCPUCount><Exact>8</Exact></TotalCPUCount><IndividualCPUCount><Exact>2</Exact></"
                 "IndividualCPUCount><TotalResourceCount><LowerBoundedRange>1</LowerBoundedRange></"
                 "TotalResourceCount>")
            .nodes == 4U);
  CHECK(!needs_of("<IndividualCPUSpeed><LowerBoundedRange>2e9</LowerBoundedRange></IndividualCPUSpeed>")
             .processor_hz.value()
             .accepts(1e9));
  CHECK_HAS(error_of([] { needs_of("<TotalCPUCount><Exact>1.5</Exact></TotalCPUCount>"); }),
            "no whole number");
  CHECK_HAS(error_of([] { needs_of("<TotalCPUCount><Exact>1,0</Exact></TotalCPUCount>"); }), "not a number");
  CHECK_HAS(error_of([] {
              needs_of(
                  "<TotalCPUCount><Exact>7</Exact></TotalCPUCount><IndividualCPUCount><Exact>2</Exact></"
                  "IndividualCPUCount>");
            }),
            "no number");
}

TEST(nothing_is_dropped_silently) {
  const JobReading reading = with_program(
      R"(<Resources><x:Odd/></Resources><Sweep xmlns="http://schemas.ogf.org/jsdl/2007/01/jsdl-sweep"/>)"
      "<DataStaging><FileName>f</FileName><Source><URI>rns:/f</URI></Source></DataStaging>",
      "<p:Arguments>b</p:Arguments>");
  CHECK(reading.findings.texts(Finding::unsupported).size() == 4);
  for (const char* expected : {"x:Odd", "parameter sweep", "rns:/f", "p:Arguments"})
    CHECK_HAS(refusal_of(reading), expected);
  CHECK_HAS(refusal_of(with_program("", "<p:Executable>b</p:Executable>")), "given twice");
  CHECK_HAS(refusal_of(with_program("<Resources/><Resources/>")), "only one");
  CHECK_HAS(refusal_of(read_job(XmlDocument(wrapped("<Application><x:Script/></Application>")).root())),
            "x:Script");
  CHECK_HAS(refusal_of(read_job(XmlDocument("<job/>").root())), "expected jsdl:JobDefinition");
  const std::string in_uri = refusal_of(with_program(
      "<DataStaging><FileName>f</FileName><Source><URI>ftp://u:se/cret@h/f</URI></Source></DataStaging>"));
  CHECK(contains(in_uri, "%2F") && !contains(in_uri, "cret"));
}

TEST(an_attribute_that_would_have_no_effect_is_reported) {
  const auto with_encoding = [](const char* element, const char* encoding) {
    return with_program(
        "", fmt::format(R"(<p:{0} xmlns:b="{1}" b:encoding="{2}">eA==</p:{0}>)", element, ns::own, encoding));
  };
  CHECK(with_encoding("Argument", "BASE64").spec.arguments == Strings{"x"});
  CHECK_HAS(refusal_of(with_encoding("Argument", "hex")), "'hex', and only base64 is known");
  CHECK_HAS(refusal_of(with_encoding("Output", "base64")), "only on an Argument");
  for (const char* range : {R"(<Exact epsilon="1,5">2</Exact>)", R"(<Exact epsilon="-1">2</Exact>)",
                            R"(<LowerBoundedRange exclusiveBound="yes">2</LowerBoundedRange>)"})
    CHECK_HAS(error_of([&] { needs_of(fmt::format("<TotalCPUCount>{}</TotalCPUCount>", range)); }), "is not");
}
