#include "service/protocols/soap/vectors.h"

#include "service/protocols/jobs/submission.h"

namespace besd {

namespace {

// Each parameter repeats its namespaces, so an echo could be far larger than the request.
constexpr size_t most_echoed_bytes = 4 << 20;

bool is_extension(XmlElement item, std::string_view operation_space) {
  return !item.space().empty() && item.space() != operation_space && item.name() != "ActivityIdentifier";
}

}  // namespace

// A toolkit that keeps no namespaces, such as node-soap, sends our element back in the parent's namespace, or
// in no namespace.
ActivityId id_in(const Exchange& exchange, XmlElement reference) {
  const XmlElement parameters = reference.child("ReferenceParameters");
  for (const XmlElement parameter : parameters.children()) {
    const std::string_view space = parameter.space();
    const bool may_be_ours =
        space == ns::own || space == parameters.space() || space == reference.space() || space.empty();
    if (!may_be_ours || parameter.name() != "ActivityId") continue;
    const auto id = answer_of(
        [&] { return activity_named(exchange.service(), exchange.caller, parameter.trimmed_text()); });
    return id ? id->value_or(0) : 0;
  }
  return 0;
}

std::vector<ActivityId> ids_in(const Exchange& exchange, const std::vector<WireReference*>& references,
                               std::string_view option) {
  const std::string_view space = exchange.envelope.operation.space();
  const std::vector<XmlElement> items = exchange.envelope.operation.children();
  const auto longest = static_cast<size_t>(exchange.endpoint.limits.vector_length);
  if (items.size() > longest) {
    refuse_value("ActivityIdentifier",
                 fmt::format("one request may name at most {} activities (limits.vector_length)", longest));
  }
  // gSOAP passes over what it cannot read. So the references that gSOAP read must come first, and only
  // extensions follow.
  for (size_t i = 0; i < items.size(); ++i) {
    const bool was_read = i < references.size() && items[i].is(space, "ActivityIdentifier");
    const bool is_known = option.empty() ? is_extension(items[i], space) : items[i].is(space, option);
    const bool may_follow = i >= references.size() && is_known;
    if (was_read || may_follow) continue;
    refuse_value(
        items[i].written_name(),
        fmt::format(
            "expected an ActivityIdentifier, in the operation's namespace, that is an endpoint reference{}{}",
            option.empty() ? "" : ", or after those ", option));
  }
  std::vector<ActivityId> ids;
  ids.reserve(references.size());
  for (size_t i = 0; i < references.size(); ++i) ids.push_back(id_in(exchange, items.at(i)));
  return ids;
}

std::vector<WireReference*> echo_references(SoapContext& context, const Exchange& exchange,
                                            const std::vector<ActivityId>& ids) {
  const std::vector<XmlElement> items = exchange.envelope.operation.children();
  std::vector<WireReference*> references;
  size_t echoed_bytes = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    const bool ours = ids[i] > 0;
    const std::string address = items.at(i).child("Address").trimmed_text();
    references.push_back(reference_to_wire(context, address, ours ? std::to_string(ids[i]) : ""));
    if (ours) continue;
    for (const XmlElement parameter : items[i].child("ReferenceParameters").children()) {
      if (echoed_bytes > most_echoed_bytes) break;
      const std::string xml = parameter.serialise();
      echoed_bytes += xml.size();
      references.back()->ReferenceParameters->__any += xml;
    }
  }
  return references;
}

}  // namespace besd
