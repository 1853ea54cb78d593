// The items of a filter's two lists, by the thousand. gSOAP takes some 20 µs to write or read one, so it
// writes only specimens here, and the items are made from those. Tests hold both ways to gSOAP's own.
#pragma once

#include "service/formats/stencils/node_stencils.h"
#include "service/formats/wire/convert.h"

namespace besd {

// Cuts the text after the marker, and gives what stood before the cut. Text is escaped, so no name can
// imitate a tag.
std::string take_through(std::string& text, std::string_view marker);

// For bes:ContainedResource.
NodeStencils::Form node_xml_form();

// A bes:ActivityReference. Its text differs from the next one's only in the id and the summary's attributes,
// which have the names of the members of gSOAP's type.
class ReferenceText {
 public:
  explicit ReferenceText(const std::string& address);

  void append_bare(std::string& text, ActivityId id) const;
  void append(std::string& text, const Activity& activity) const;
  void append(std::string& text, const Activity& activity, const JobWaste& waste) const;

  // Takes the references out of a reply, if each has a summary and is spelt just as append() spells it.
  // Otherwise it gives nothing, and leaves the reply for gSOAP.
  static std::optional<std::vector<Activity>> take_from(std::string& reply);

 private:
  std::optional<Activity> read_one(std::string_view& text) const;

  std::string address_;
  std::string before_id_;
  std::string after_bare_id_;
  std::string before_attributes_;
  std::string after_attributes_;
};

}  // namespace besd
