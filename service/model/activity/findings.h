// What is wrong with a job. Checking goes on past a problem, so that all problems are listed.
#pragma once

#include <functional>
#include <map>

#include "common/text.h"

namespace besd {

// Where something stands in the document that a client sent.
struct Origin {
  long line = 0;
  std::string element;
};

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
  void add(Finding::Kind kind, Origin origin, std::string message);

  // A field is a path into the job, such as "name" or "transfers.2.file". A reader notes where it found each
  // field, so that a finding about the field can speak of the client's own element.
  void note_origin(const std::string& field, Origin origin) { origins_[field] = std::move(origin); }
  void add_about(const std::string& field, Finding::Kind kind, std::string message);
  // For a client that did not write the document itself: puts the client's own names in place of the
  // elements' names.
  void rename_elements(const std::function<std::string(const std::string& element)>& new_name);

  const std::vector<Finding>& all() const { return all_; }
  Strings texts(Finding::Kind kind) const;
  bool forbid_the_job() const;
  // Throws a Refusal that lists the invalid elements or, if there are none, the unsupported ones.
  void refuse_if_any() const;

 private:
  std::vector<Finding> all_;
  std::map<std::string, Origin> origins_;
};

}  // namespace besd
