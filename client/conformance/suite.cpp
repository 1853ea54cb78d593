#include "client/conformance/suite.h"

#include <iostream>

#include <fmt/format.h>

#include "client/output.h"
#include "common/json.h"

namespace besd {

namespace {

// What stands inside a JUnit testcase element.
std::string junit_outcome(const std::string& result, const std::string& detail) {
  if (result == "pass") return "";
  const char* tag = result == "skip" ? "skipped" : "failure";
  return fmt::format(R"(<{} message="{}"/>)", tag, xml_escaped(detail));
}

}  // namespace

int run_conformance(const GlobalOptions& global, bool management, bool junit) {
  Probe probe(find_client_settings(global));
  Table table({"RESULT", "CHECK", "DETAIL"});
  Json results = Json::array();
  std::map<std::string, int> counts;
  std::string cases;
  for (const Check& check : conformance_checks(management)) {
    std::string result = "pass";
    std::string detail;
    try {
      check.run(probe);
    } catch (const Skipped& skipped) {
      result = "skip";
      detail = skipped.why;
    } catch (const std::exception& error) {
      result = "FAIL";
      detail = error.what();
    }
    ++counts[result];
    table.add({result, check.name, detail});
    results.push_back({{"check", check.name}, {"result", lower(result)}, {"detail", detail}});
    cases += fmt::format("  <testcase classname=\"bes.conformance\" name=\"{}\">{}</testcase>\n",
                         xml_escaped(check.name), junit_outcome(result, detail));
  }
  if (junit) {
    std::cout << fmt::format(
        "<testsuite name=\"bes conformance\" tests=\"{}\" failures=\"{}\" skipped=\"{}\">\n{}</testsuite>\n",
        results.size(), counts["FAIL"], counts["skip"], cases);
  } else if (global.json) {
    std::cout << json_text({{"checks", results}}) << '\n';
  } else {
    table.print();
    std::cout << fmt::format("{} passed, {} failed, {} skipped\n", counts["pass"], counts["FAIL"],
                             counts["skip"]);
  }
  return counts["FAIL"] > 0 ? 1 : 0;
}

}  // namespace besd
