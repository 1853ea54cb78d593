#include "service/protocols/soap/filter_reader.h"

#include <algorithm>

#include "service/formats/jsdl/jsdl.h"
#include "service/formats/xml/schema.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

const Strings draft_terms{"UserName",         "Owner",     "State", "ActivityIdRange", "DateTimeRange",
                          "CompactResources", "NodeStatus"};
const Strings own_terms{"JobName",      "JobProject", "OnNode",   "Limit", "After",
                        "ChangedAfter", "Summaries",  "NodeName", "Trait", "Fits"};

// The draft's own namespace is not known, so any of its working group's is taken for it.
bool in_draft_space(XmlElement element) {
  return element.space() == ns::filter || element.space().starts_with("http://schemas.ogf.org/hpcp/");
}

[[noreturn]] void refuse_unknown(XmlElement element, const std::string& advice) {
  throw Refusal(Refusal::unsupported, fmt::format("{} is not supported; {}", element.full_name(), advice),
                {element.full_name()});
}

// A term in the schema's namespaces, letter case and order, with nothing left out that Xerces should see.
std::string normal_form(XmlElement element, std::string_view prefix) {
  const std::string_view name = element.name();
  std::string text = element.trimmed_text();
  if (name == "State")
    text = from_name<State>(text) ? name_of(from_name<State>(text).value_or(State{})) : text;
  if (name == "CompactResources")
    text = parse_boolean(text) == false ? "false" : text.empty() || parse_boolean(text) ? "all" : lower(text);
  if (name == "NodeStatus" && parse_boolean(text) == true) text.clear();
  std::string xml = fmt::format("<{}:{}", prefix, name);
  for (const auto& [attribute, value] : element.plain_attributes())
    xml += fmt::format(" {}=\"{}\"", attribute, xml_escaped(lower(value)));
  xml += ">" + xml_escaped(text);
  auto children = element.children();
  std::ranges::stable_partition(children, [](XmlElement child) { return child.name() == "Start"; });
  for (const XmlElement child : children) {
    // The resources are the JSDL reader's to judge, which allows any order.
    xml += child.name() == "Resources" ? "<jsdl:Resources/>" : normal_form(child, "af");
  }
  return xml + fmt::format("</{}:{}>", prefix, name);
}

void validate_terms(const std::vector<XmlElement>& terms) {
  // One term on each line, so that an error's line says which.
  std::string xml = fmt::format(R"(<af:AdvancedFilter xmlns:af="{}" xmlns:besd="{}" xmlns:jsdl="{}">)",
                                ns::filter, ns::own, ns::jsdl);
  for (const XmlElement term : terms) xml += "\n" + normal_form(term, in_draft_space(term) ? "af" : "besd");
  const auto errors = validate_against_schemas(xml + "</af:AdvancedFilter>");
  if (errors.empty()) return;
  const size_t index = std::clamp<long>(errors[0].line - 2, 0, std::ssize(terms) - 1);
  refuse_value(std::string(terms[index].name()), printable(errors[0].message.substr(0, 500)));
}

void add_term(Filter& filter, XmlElement term) {
  const auto text_of = [&](std::string_view name) {
    return term.child(name) ? std::optional(term.child(name).text()) : std::nullopt;
  };
  if (term.name() == "ActivityIdRange") {
    filter.add_id_range(text_of("Start"), text_of("End"));
  } else if (term.name() == "DateTimeRange") {
    filter.add_time_range(term.attribute("basis").value_or(""), text_of("Start"), text_of("End"));
  } else if (term.name() == "Fits") {
    JobSpec spec;
    Findings findings;
    read_resources(term.child("Resources"), spec, findings);
    findings.refuse_if_any();
    filter.add_fits(std::move(spec.needs), term.attribute("rank").value_or(""));
  } else {
    filter.add(term.name(), term.text());
  }
  if (term.name() == "NodeStatus")
    filter.nodes.per_processor = parse_boolean(term.attribute("perProcessor").value_or("")) == true;
  if (term.name() == "ChangedAfter") filter.set_wait(term.attribute("wait").value_or("0"));
}

void read_advanced(XmlElement advanced, size_t most_terms, Filter& filter) {
  const auto terms = advanced.children();
  if (terms.size() > most_terms)
    refuse_value("AdvancedFilter",
                 fmt::format("it has more than {} terms (limits.filter_terms)", most_terms));
  if (!advanced.trimmed_text().empty()) refuse_value("AdvancedFilter", "it holds text outside any term");
  for (const XmlElement term : terms) {
    if (in_draft_space(term) ? !contains(draft_terms, term.name())
                             : term.space() != ns::own || !contains(own_terms, term.name())) {
      refuse_unknown(term, fmt::format("the terms are {} in {}, and {} in {}", join(draft_terms, ", "),
                                       ns::filter, join(own_terms, ", "), ns::own));
    }
  }
  // In this order because our own errors also list the choices. The schema catches the rest.
  for (const XmlElement term : terms) add_term(filter, term);
  if (!terms.empty()) validate_terms(terms);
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

Filter read_filters(XmlElement request, size_t most_terms) {
  Filter filter;
  Strings seen;
  for (const XmlElement child : request.children()) {
    if (contains(seen, child.name())) refuse_value(std::string(child.name()), "it may appear only once");
    seen.emplace_back(child.name());
    if (child.name() == "AdvancedFilter" && in_draft_space(child)) {
      read_advanced(child, most_terms, filter);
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
