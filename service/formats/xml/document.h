// These classes hold XML as it was sent, through libxml2. No DTD, and so no entity, is ever processed.
#pragma once

#include <map>
#include <memory>
#include <stdexcept>

#include "common/text.h"
#include "service/formats/xml/namespaces.h"

struct _xmlNode;
struct _xmlDoc;

namespace besd {

struct XmlError : std::runtime_error {
  XmlError(const std::string& message, long at_line) : std::runtime_error(message), line(at_line) {}
  long line;
};

// A view of an element, valid as long as its document. A view may be of no element, and then has no children.
class XmlElement {
 public:
  XmlElement() = default;
  explicit XmlElement(_xmlNode* node) : node_(node) {}
  explicit operator bool() const { return node_ != nullptr; }

  bool operator==(const XmlElement&) const = default;

  std::string_view name() const;
  std::string_view space() const;
  bool is(std::string_view in_space, std::string_view named) const {
    return name() == named && space() == in_space;
  }
  // "prefix:name" as written in the document.
  std::string written_name() const;
  // "{namespace}name".
  std::string full_name() const;
  long line() const;

  std::vector<XmlElement> children() const;
  // The first child called `named`, in any namespace.
  XmlElement child(std::string_view named) const;
  // The element's own text, exactly.
  std::string text() const;
  std::string trimmed_text() const { return std::string(trim(text())); }
  // By local name, in any letter case, and in any namespace but xsi:type's.
  std::optional<std::string> attribute(std::string_view named) const;
  bool has_attribute_in(std::string_view in_space, std::string_view named) const;
  // Local names and values, but for XML's own, such as xsi:type.
  std::vector<std::pair<std::string, std::string>> plain_attributes() const;

  // Replaces all of the element's content.
  void set_text(const std::string& text) const;
  // Replaces all of the element's content with a copy of the content of `other`.
  void set_content(XmlElement other) const;
  // For an attribute that the element has already, by local name.
  void set_attribute(std::string_view named, const std::string& value) const;
  // Inserts a copy of `element` before the child `before`, or at the end if `before` is no element.
  void insert_copy(XmlElement element, XmlElement before) const;
  // Every view of the element is then invalid.
  void remove() const;
  void move_to_space(std::string_view space, std::string prefix) const;
  // As UTF-8, with every namespace that the element needs declared.
  std::string serialise() const;

 private:
  _xmlNode* node_ = nullptr;
};

// An element or an attribute, named so that it can be found in a copy of its document too.
struct XmlPlace {
  std::vector<size_t> steps;  // From the root, each the position among the child elements.
  std::string attribute;      // Empty for the element's content.
};

class XmlDocument {
 public:
  static constexpr int default_depth = 64;

  // Throws an XmlError.
  explicit XmlDocument(std::string_view text, int deepest = default_depth);
  XmlElement root() const;
  XmlDocument copy() const;
  XmlElement element_at(const XmlPlace& place) const;
  // The first place that an XPath 1.0 expression selects. `spaces` is by prefix. Throws if the expression is
  // malformed or too costly.
  std::optional<XmlPlace> first_match(const std::string& path,
                                      const std::map<std::string, std::string>& spaces) const;

 private:
  explicit XmlDocument(_xmlDoc* owned);

  std::shared_ptr<_xmlDoc> document_;
};

// For element content or an attribute's value.
std::string xml_escaped(std::string_view text);
void append_xml_escaped(std::string& xml, std::string_view text);

}  // namespace besd
