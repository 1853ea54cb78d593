#include "service/formats/jsdl/findings.h"

#include <algorithm>
#include <cmath>

#include "service/model/activity/refusal.h"

namespace besd {

bool in_space(XmlElement element, std::string_view space) {
  constexpr size_t differing = std::string_view("http://schemas.").size();
  const std::string_view actual = element.space();
  return actual == space ||
         (actual.size() == space.size() &&
          (actual.starts_with("http://schemas.ogf.") || actual.starts_with("http://schemas.ggf.")) &&
          actual.substr(differing + 1) == space.substr(differing + 1));
}

void Findings::add(Finding::Kind kind, XmlElement element, std::string message) {
  constexpr size_t most_of_a_kind = 100;
  if (std::ranges::count(all_, kind, &Finding::kind) < static_cast<std::ptrdiff_t>(most_of_a_kind))
    all_.push_back({kind, element.line(), element.written_name(), std::move(message)});
}

void Findings::unread(XmlElement element) {
  const bool standard = std::ranges::any_of(std::array{ns::jsdl, ns::posix, ns::hpcpa, ns::spmd, ns::own},
                                            [&](auto space) { return in_space(element, space); });
  if (contains(element.space(), "/jsdl/2009/03/sweep")) {
    unsupported(element, "a parameter sweep is not supported; submit each job by itself");
  } else if (standard || element.space().empty()) {
    unsupported(element, "this element is not known in this place; check its spelling, namespace and parent");
  } else {
    add(Finding::ignored, element,
        fmt::format("an extension in {}, kept but not acted on", printable(element.space().substr(0, 200))));
  }
}

void Findings::text_once(XmlElement element, std::string& target) {
  std::string text = element.trimmed_text();
  if (!element.children().empty()) invalid(element, "it must hold only text");
  if (!target.empty() && !text.empty() && target != text)
    invalid(element, fmt::format("it is given twice, as {} and {}", in_quotes(target), in_quotes(text)));
  if (!text.empty()) target = std::move(text);
}

std::optional<bool> Findings::boolean(XmlElement element) {
  const auto value = parse_boolean(element.trimmed_text());
  if (!value) invalid(element, in_quotes(element.trimmed_text()) + " is not true or false");
  return value;
}

MaybeCount Findings::whole_number(XmlElement element, Count least) {
  const auto value = parse_number<double>(element.trimmed_text());
  if (value && *value >= static_cast<double>(least) && *value <= 1e18 && *value == std::floor(*value))
    return static_cast<Count>(*value);
  invalid(element,
          fmt::format("{} is not a whole number of {} or more", in_quotes(element.trimmed_text()), least));
  return std::nullopt;
}

Strings Findings::texts(Finding::Kind kind) const {
  Strings texts;
  for (const Finding& finding : all_) {
    if (finding.kind == kind) texts.push_back(finding.text());
  }
  return texts;
}

void Findings::refuse_if_any() const {
  Strings invalid_elements;
  for (const Finding& finding : all_) {
    if (finding.kind == Finding::invalid) invalid_elements.push_back(finding.element);
  }
  const Strings features = texts(Finding::unsupported);
  Strings problems = texts(Finding::invalid);
  problems.insert(problems.end(), features.begin(), features.end());
  if (!invalid_elements.empty()) throw Refusal(Refusal::invalid, join(problems, "; "), invalid_elements);
  if (!features.empty()) throw Refusal(Refusal::unsupported, join(problems, "; "), features);
}

}  // namespace besd
