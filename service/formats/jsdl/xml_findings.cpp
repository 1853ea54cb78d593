#include "service/formats/jsdl/xml_findings.h"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

namespace besd {

namespace {

Origin origin_of(XmlElement element) { return {element.line(), element.written_name()}; }

}  // namespace

bool in_space(XmlElement element, std::string_view space) {
  const std::string_view actual = element.space();
  if (actual == space) return true;
  constexpr std::string_view ogf = "http://schemas.ogf.";
  constexpr std::string_view ggf = "http://schemas.ggf.";
  if (actual.size() != space.size() || !(actual.starts_with(ogf) || actual.starts_with(ggf))) return false;
  return actual.substr(ogf.size()) == space.substr(ogf.size());
}

void XmlFindings::invalid(XmlElement element, std::string message) {
  add(Finding::invalid, origin_of(element), std::move(message));
}

void XmlFindings::unsupported(XmlElement element, std::string message) {
  add(Finding::unsupported, origin_of(element), std::move(message));
}

void XmlFindings::read_from(XmlElement element, const std::string& field) {
  note_origin(field, origin_of(element));
}

void XmlFindings::unread(XmlElement element) {
  const bool standard =
      std::ranges::any_of(std::array{ns::jsdl, ns::posix, ns::hpcpa, ns::spmd, ns::sweep, ns::own},
                          [&](auto space) { return in_space(element, space); });
  if (contains(element.space(), "/2007/01/jsdl-sweep")) {
    unsupported(element,
                fmt::format("this draft of the parameter sweep is not supported; use {}", ns::sweep));
  } else if (standard || element.space().empty()) {
    unsupported(element, "this element is not known in this place; check its spelling, namespace and parent");
  } else {
    add(Finding::ignored, origin_of(element),
        fmt::format("an extension in {}, kept but not acted on", printable(element.space().substr(0, 200))));
  }
}

void XmlFindings::text_once(XmlElement element, std::string& target) {
  std::string text = element.trimmed_text();
  if (!element.children().empty()) invalid(element, "it must hold only text");
  if (element.has_attribute_in(ns::own, "encoding"))
    unsupported(element, "besd:encoding may stand only on an Argument, an Environment or a Script");
  if (!target.empty() && !text.empty() && target != text)
    invalid(element, fmt::format("it is given twice, as {} and {}", in_quotes(target), in_quotes(text)));
  if (!text.empty()) target = std::move(text);
}

std::optional<bool> XmlFindings::boolean(XmlElement element) {
  const auto value = parse_boolean(element.trimmed_text());
  if (!value) invalid(element, in_quotes(element.trimmed_text()) + " is not true or false");
  return value;
}

MaybeCount XmlFindings::whole_number(XmlElement element, Count least) {
  const auto value = parse_number<double>(element.trimmed_text());
  if (value && *value >= static_cast<double>(least) && *value <= 1e18 && *value == std::floor(*value))
    return static_cast<Count>(*value);
  invalid(element,
          fmt::format("{} is not a whole number of {} or more", in_quotes(element.trimmed_text()), least));
  return std::nullopt;
}

}  // namespace besd
