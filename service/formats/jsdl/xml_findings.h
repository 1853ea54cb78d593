// Findings about XML elements, and the small readings that make the findings.
#pragma once

#include "service/formats/xml/document.h"
#include "service/model/activity/findings.h"
#include "service/model/activity/job_spec.h"

namespace besd {

class XmlFindings : public Findings {
 public:
  void invalid(XmlElement element, std::string message);
  void unsupported(XmlElement element, std::string message);
  // Says which element a field of the job came from.
  void read_from(XmlElement element, const std::string& field);
  // For a child that nothing reads. A foreign element is kept and ignored; an element in JSDL's own namespace
  // may be a misspelt requirement.
  void unread(XmlElement element);

  // Reads an element that may be given twice only if both agree.
  void text_once(XmlElement element, std::string& target);
  std::optional<bool> boolean(XmlElement element);
  MaybeCount whole_number(XmlElement element, Count least);
};

// JSDL's namespaces are found with both ggf.org and ogf.org in them.
bool in_space(XmlElement element, std::string_view space);

}  // namespace besd
