// These classes hold XML as it was sent, through libxml2. No DTD, and so no entity, is ever processed.
#pragma once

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

// A view of an element, valid as long as its document. It may be of no element, which has no children.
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
  // "prefix:name" as it was written.
  std::string written_name() const;
  // "{namespace}name".
  std::string full_name() const;
  long line() const;

  std::vector<XmlElement> children() const;
  // The first child of that name, in any namespace.
  XmlElement child(std::string_view named) const;
  // Its own text, exactly.
  std::string text() const;
  std::string trimmed_text() const { return std::string(trim(text())); }
  // By local name, in any letter case, and in any namespace but that of xsi:type.
  std::optional<std::string> attribute(std::string_view named) const;
  bool has_attribute_in(std::string_view in_space, std::string_view named) const;
  // Local names and values, but for XML's own, such as xsi:type.
  std::vector<std::pair<std::string, std::string>> plain_attributes() const;

  // In place of all that it holds.
  void set_text(const std::string& text) const;
  void move_to_space(std::string_view space, std::string prefix) const;
  // As UTF-8, with every namespace that it needs declared.
  std::string serialise() const;

 private:
  _xmlNode* node_ = nullptr;
};

class XmlDocument {
 public:
  static constexpr int default_depth = 64;

  // Throws an XmlError.
  explicit XmlDocument(std::string_view text, int deepest = default_depth);
  XmlElement root() const;

 private:
  std::shared_ptr<_xmlDoc> document_;
};

// For element content or an attribute's value.
std::string xml_escaped(std::string_view text);

}  // namespace besd
