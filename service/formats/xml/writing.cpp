#include "service/formats/xml/writing.h"

#include <fmt/format.h>

#include "service/formats/xml/document.h"

namespace besd {

std::string wrap(std::string_view tag, std::string_view xml) {
  const std::string_view name = tag.substr(0, tag.find(' '));  // Attributes may follow the name.
  return fmt::format("<{}>{}</{}>", tag, xml, name);
}

std::string element(std::string_view tag, std::string_view text) { return wrap(tag, xml_escaped(text)); }

std::string if_given(std::string_view tag, const std::string& text) {
  return text.empty() ? "" : element(tag, text);
}

std::string each(std::string_view tag, const Strings& texts) {
  std::string xml;
  for (const auto& text : texts) xml += element(tag, text);
  return xml;
}

}  // namespace besd
