// What a reading of JSDL found wrong. Reading goes on past a problem, so that all are listed.
#pragma once

#include <map>

#include "service/formats/xml/document.h"
#include "service/model/activity/job_spec.h"

namespace besd {

struct Finding {
  enum Kind { invalid, unsupported, ignored };
  Kind kind;
  long line;
  std::string element;
  std::string message;

  std::string text() const { return element + ": " + message; }
};

class Findings {
 public:
  void invalid(XmlElement element, std::string message) {
    add(Finding::invalid, element, std::move(message));
  }
  void unsupported(XmlElement element, std::string message) {
    add(Finding::unsupported, element, std::move(message));
  }
  // For a child that nothing reads. A foreign one is kept and ignored; one of JSDL's own may be a misspelt
  // requirement.
  void unread(XmlElement element);

  // Reads an element that may be given twice only if both agree.
  void text_once(XmlElement element, std::string& target);
  std::optional<bool> boolean(XmlElement element);
  MaybeCount whole_number(XmlElement element, Count least);

  const std::vector<Finding>& all() const { return all_; }
  Strings texts(Finding::Kind kind) const;
  // Throws a Refusal that lists the invalid elements or, if there are none, the unsupported ones.
  void refuse_if_any() const;

 private:
  void add(Finding::Kind kind, XmlElement element, std::string message);

  std::vector<Finding> all_;
};

// JSDL's namespaces are found with both ggf.org and ogf.org in them.
bool in_space(XmlElement element, std::string_view space);

}  // namespace besd
