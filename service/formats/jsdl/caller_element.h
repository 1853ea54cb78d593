// besd:Caller, which follows a job and tells of the process that submits it. The element is never stored,
// since variables can hold secrets.
#pragma once

#include "service/formats/jsdl/xml_findings.h"

namespace besd {

struct CallerFacts {
  Variables variables;
  CallerProcess process;
};

std::string caller_element(const CallerFacts& caller);
CallerFacts read_caller(XmlElement element, XmlFindings& findings);
// Nothing unless the text is such as "022".
std::optional<unsigned> parse_umask(std::string_view text);
// Nothing unless the text is a whole number or "unlimited".
MaybeCount parse_soft_limit(std::string_view text);

}  // namespace besd
