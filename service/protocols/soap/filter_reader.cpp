#include "service/protocols/soap/filter_reader.h"

#include <algorithm>

#include "service/formats/jsdl/jsdl.h"
#include "service/formats/sbatch/typed_request.h"
#include "service/formats/schemas/schema.h"
#include "service/model/activity/refusal.h"
#include "service/model/filter/terms.h"

namespace besd {

namespace {

// The draft's own namespace is not known, so any namespace of the draft's working group is accepted.
bool in_draft_space(XmlElement element) {
  return element.space() == ns::filter || element.space().starts_with("http://schemas.ogf.org/hpcp/");
}

[[noreturn]] void refuse_unknown(XmlElement element, const std::string& advice) {
  throw Refusal(Refusal::unsupported, fmt::format("{} is not supported; {}", element.full_name(), advice),
                {element.full_name()});
}

std::string names_in(FilterTerm::Space space) {
  Strings names;
  for (const FilterTerm& term : filter_terms()) {
    if (term.space == space) names.emplace_back(term.name);
  }
  return join(names, ", ");
}

const FilterTerm& term_for(XmlElement element) {
  for (const FilterTerm& term : filter_terms()) {
    const bool in_its_space =
        term.space == FilterTerm::draft ? in_draft_space(element) : element.space() == ns::own;
    if (in_its_space && term.name == element.name()) return term;
  }
  refuse_unknown(element, fmt::format("the terms are {} in {}, and {} in {}", names_in(FilterTerm::draft),
                                      ns::filter, names_in(FilterTerm::own), ns::own));
}

TermValue value_in(XmlElement element, const FilterTerm& term) {
  TermValue value{element.text()};
  for (const TermPart& part : term.parts) {
    if (part.place == TermPart::child) {
      if (const XmlElement child = element.child(part.name)) value.parts.emplace(part.name, child.text());
    } else if (const auto attribute = element.attribute(part.name)) {
      value.parts.emplace(part.name, *attribute);
    }
  }
  if (term.spelling != Spelling::needs) return value;
  JobSpec spec;
  XmlFindings findings;
  read_resources(element.child("Resources"), spec, findings);
  settle_needs(spec, findings);
  findings.refuse_if_any();
  value.needs = std::move(spec.needs);
  return value;
}

// An element in the schema's namespaces, letter case and order, with nothing left out that Xerces should see.
std::string normal_form(XmlElement element, std::string_view prefix, const std::string& text) {
  std::string xml = fmt::format("<{}:{}", prefix, element.name());
  for (const auto& [attribute, value] : element.plain_attributes())
    xml += fmt::format(" {}=\"{}\"", attribute, xml_escaped(lower(value)));
  xml += ">" + xml_escaped(text);
  auto children = element.children();
  std::ranges::stable_partition(children, [](XmlElement child) { return child.name() == "Start"; });
  for (const XmlElement child : children) {
    // The resources are the JSDL reader's to judge, which allows any order.
    xml += child.name() == "Resources" ? "<jsdl:Resources/>" : normal_form(child, "af", child.trimmed_text());
  }
  return xml + fmt::format("</{}:{}>", prefix, element.name());
}

void validate_terms(const std::vector<XmlElement>& elements) {
  std::string xml = fmt::format(R"(<af:AdvancedFilter xmlns:af="{}" xmlns:besd="{}" xmlns:jsdl="{}">)",
                                ns::filter, ns::own, ns::jsdl);
  for (const XmlElement element : elements) {
    const FilterTerm& term = term_for(element);
    std::string text = element.trimmed_text();
    if (term.schema_spelling != nullptr) text = term.schema_spelling(text);
    // One term on each line, so that an error's line says which term is wrong.
    xml += "\n" + normal_form(element, term.space == FilterTerm::draft ? "af" : "besd", text);
  }
  const auto errors = validate_against_schemas(xml + "</af:AdvancedFilter>");
  if (errors.empty()) return;
  const size_t index = std::clamp<long>(errors[0].line - 2, 0, std::ssize(elements) - 1);
  refuse_value(std::string(elements[index].name()), printable(errors[0].message.substr(0, 500)));
}

// The profile's own example leaves the two children unqualified.
void read_basic(XmlElement basic, Filter& filter) {
  for (const XmlElement child : basic.children()) {
    if (child.name() != "ActivityReferences" && child.name() != "ContainedResources")
      refuse_unknown(child, "a BasicFilter holds ActivityReferences and ContainedResources");
    auto& wanted = child.name() == "ActivityReferences" ? filter.want_activities : filter.want_nodes;
    if (wanted) refuse_value(std::string(child.name()), "it may appear only once");
    wanted = parse_boolean(child.trimmed_text());
    if (!wanted)
      refuse_value(std::string(child.name()), in_quotes(child.trimmed_text()) + " is not true or false");
  }
}

}  // namespace

void read_advanced_filter(XmlElement advanced, size_t most_terms, Filter& filter) {
  const auto elements = advanced.children();
  if (elements.size() > most_terms)
    refuse_value(
        "AdvancedFilter",
        fmt::format("it has more than {} terms (limits.filter_terms); ask in several parts", most_terms));
  if (!advanced.trimmed_text().empty()) refuse_value("AdvancedFilter", "it holds text outside any term");
  // An unknown term is reported before any bad value, and our own errors, which list the choices, before
  // the schema's.
  std::vector<const FilterTerm*> terms;
  terms.reserve(elements.size());
  for (const XmlElement element : elements) terms.push_back(&term_for(element));
  for (size_t i = 0; i < terms.size(); ++i) add_term(filter, *terms[i], value_in(elements[i], *terms[i]));
  if (!elements.empty()) validate_terms(elements);
}

Filter read_filters(XmlElement request, size_t most_terms) {
  Filter filter;
  Strings seen;
  for (const XmlElement child : request.children()) {
    if (contains(seen, child.name())) refuse_value(std::string(child.name()), "it may appear only once");
    seen.emplace_back(child.name());
    if (child.name() == "AdvancedFilter" && in_draft_space(child)) {
      read_advanced_filter(child, most_terms, filter);
    } else if (child.name() == "BasicFilter" && child.space().starts_with(ns::profile)) {
      read_basic(child, filter);
    } else {
      refuse_unknown(child, fmt::format("the filters are {{{}}}BasicFilter and {{{}}}AdvancedFilter",
                                        ns::profile, ns::filter));
    }
    filter.given = true;
  }
  return filter;
}

}  // namespace besd
