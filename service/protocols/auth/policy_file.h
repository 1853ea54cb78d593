// Reads the two kinds of file in which grid authorities say which subjects each may sign: IGTF's .namespaces,
// and Globus's .signing_policy.
#pragma once

#include <memory>

#include <regex.h>

#include "service/model/activity/subject.h"

namespace besd {

// A pattern matches a whole subject in the slash spelling, in any letter case.
class SubjectPattern {
 public:
  // POSIX's extended kind. Throws if the expression is malformed.
  static SubjectPattern from_regex(std::string_view text);
  // "*" stands for any text, and "?" for any one character.
  static SubjectPattern from_wildcards(std::string_view text);

  bool matches(const Subject& subject) const;

 private:
  std::string text_;
  std::shared_ptr<regex_t> regex_;
};

struct SigningRule {
  // As Subject::text() gives the name. Empty for SELF, the authority that the file belongs to.
  std::string issuer;
  bool permits = true;
  SubjectPattern subjects;
};

using SigningRules = std::vector<SigningRule>;

// Each parser throws, with the line, unless it understands the whole text and finds a rule.
SigningRules parse_namespaces(std::string_view text);
SigningRules parse_signing_policy(std::string_view text);

}  // namespace besd
