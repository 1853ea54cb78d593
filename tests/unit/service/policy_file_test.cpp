#include "service/protocols/auth/policy_file.h"

#include "tests/unit/support/unit.h"

namespace {

bool regex_matches(const char* pattern, const char* subject) {
  return SubjectPattern::from_regex(pattern).matches(Subject::parse(subject));
}

bool wildcards_match(const char* pattern, const char* subject) {
  return SubjectPattern::from_wildcards(pattern).matches(Subject::parse(subject));
}

}  // namespace

TEST(a_policys_pattern_matches_a_whole_subject_in_any_spelling) {
  CHECK(regex_matches("/dc=ORG/O=(Lab|Shop)/.*", "/DC=org/O=Shop/CN=Ann"));
  CHECK(!regex_matches("/O=Lab/.*", "/DC=org/O=Lab/CN=Ann"));
  CHECK(!regex_matches("/O=Lab|/O=Shop", "/O=Lab/CN=Ann"));
  CHECK(regex_matches("/CN=CA [Run by us]", "/CN=CA [Run by us]"));
  CHECK(regex_matches("/O=Lab/CN=host/.*", "/O=Lab/CN=host/n1"));
  CHECK(regex_matches(R"(/O=Z\xC3\xBCrich/.*)", "/O=Zürich/CN=Ann"));
  for (const char* pattern : {"/CN=*/Email=*@lab", "/CN=*/E=*@lab", "/CN=A?n/emailAddress=ann@lab"})
    CHECK(wildcards_match(pattern, "/CN=Ann/emailAddress=ann@lab"));
  CHECK(wildcards_match("/O=A+B (x) [y]/*", R"(/O=A\+B (x) [y]/CN=Ann)"));
  CHECK(!wildcards_match("/O=a.b/*", "/O=axb/CN=Ann"));
  CHECK(!wildcards_match("/DC=org/DC=lab/*", R"(/DC=org\/DC=lab/CN=Ann)"));
}

TEST(a_namespaces_file_is_read_as_people_write_it) {
  const SigningRules rules = parse_namespaces(
      "\xEF\xBB\xBF# Ann's \"CA\r\n"
      "TO Issuer \"/O=Lab #1/CN=CA/Email=ca@lab\" \\ \r\n\tPERMIT Subject \"/O=Lab #1/.*\"  # people\r\n\r\n"
      "to issuer self deny subject \".*/CN=Bob\"\r\n"
      "  PERMIT Subject \"/O=Ann's/.*\"");
  CHECK(rules.size() == 3);
  CHECK_TEXT(rules[0].issuer, "/O=Lab #1/CN=CA/emailAddress=ca@lab");
  CHECK(rules[0].permits && rules[0].subjects.matches(Subject::parse("/O=Lab #1/CN=Ann")));
  CHECK(rules[1].issuer.empty() && !rules[1].permits);
  CHECK(rules[2].issuer.empty() && rules[2].subjects.matches(Subject::parse("/O=Ann's/CN=Ann")));
}

TEST(a_signing_policy_is_read_as_people_write_it) {
  const SigningRules rules = parse_signing_policy(
      " # EACL\r\n access_id_CA\tX509\t'/O=L'Aquila/CN=CA'\r\n pos_rights globus CA:sign\r\n"
      " cond_subjects globus '\"/O=L'Aquila/*\"  \"/O=Users' Club/*\"'\r\n\r\n"
      "access_id_CA X509 '/CN=Sub'\npos_rights globus CA:sign\ncond_subjects globus '/O=Sub/*'");
  CHECK(rules.size() == 3);
  CHECK_TEXT(rules[1].issuer, "/O=L'Aquila/CN=CA");
  CHECK(rules[1].subjects.matches(Subject::parse("/O=Users' Club/CN=Ann")));
  CHECK(rules[2].issuer == "/CN=Sub" && rules[2].subjects.matches(Subject::parse("/O=Sub/CN=Ann")));
}

TEST(a_policy_that_is_not_understood_is_refused_with_its_line) {
  for (const auto& [text, problem] : std::vector<std::pair<const char*, const char*>>{
           {"# nothing", "no rule"},
           {"\nPERMIT Subject \".*\"", "line 2: expected TO"},
           {"TO Issuer SELF \\\n", "the file ends where PERMIT should follow"},
           {"TO Issuer SELF\nPERMIT Subject \"/O=(Lab\"", "line 2: '/O=(Lab' is not a regular expression"},
           {R"(TO Issuer SELF DENY Subject "/CN=\d+")", "use a class such as [0-9]"},
           {"TO Issuer \"/CN=CA PERMIT", "line 1: a quotation mark is not closed"},
           {"TO Issuer \"CA\" PERMIT Subject \".*\"", "is not a certificate subject"}})
    CHECK_HAS(error_of([text = text] { parse_namespaces(text); }), problem);
  const std::string start = "access_id_CA X509 '/CN=CA'\n";
  CHECK_HAS(error_of([&] { parse_signing_policy(start + "neg_rights globus CA:sign"); }),
            "line 2: expected pos_rights");
  CHECK_HAS(error_of([&] {
              parse_signing_policy(start + "pos_rights globus CA:sign cond_subjects globus '\"/O=A/*\" /*'");
            }),
            "not within double quotes");
}
