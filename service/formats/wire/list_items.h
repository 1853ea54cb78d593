// Writes the items of a filter's two lists, by the thousand. gSOAP takes some 20 µs for each item, so these
// writers follow the tables of fields and metrics instead. Tests hold the result to gSOAP's own.
#pragma once

#include "service/formats/wire/convert.h"

namespace besd {

// Cuts the text after the marker, and gives what stood before the cut. Text is escaped, so no name can
// imitate a tag.
std::string take_through(std::string& text, std::string_view marker);

// A bes:ContainedResource.
void append_node_xml(std::string& text, const NodeView& node);

// A bes:ActivityReference. One reference's text differs from another's only in the id and the summary's
// attributes, which have the names of the members of gSOAP's type.
class ReferenceText {
 public:
  explicit ReferenceText(const std::string& address);

  void append_bare(std::string& text, ActivityId id) const;
  void append(std::string& text, const Activity& activity) const;
  void append(std::string& text, const Activity& activity, const JobWaste& waste) const;

 private:
  std::string address_;
  std::string before_id_;
  std::string after_bare_id_;
  std::string before_attributes_;
  std::string after_attributes_;
};

}  // namespace besd
