// A filter's two lists. gSOAP writes each item, but by itself, so that an item can be kept
// until it changes and a long reply is never whole in memory. gSOAP cannot write half of an
// element, so its output is cut at tags. Text is escaped, so no name can imitate one.
#include "common/failure.h"
#include "service/protocols/soap/exchange.h"

namespace besd {

namespace {

SoapContext& fragment_context() {
  thread_local SoapContext context;
  context.reset();
  return context;
}

// Cuts the text after the marker and gives what stood before the cut.
std::string take_through(std::string& text, std::string_view marker) {
  const size_t start = text.find(marker);
  if (start == std::string::npos) fail("gSOAP did not write {}, so the lists have no place", marker);
  const size_t end = start + marker.size();
  std::string head = text.substr(0, end);
  text.erase(0, end);
  return head;
}

// Empty if the activity has been removed since it was listed.
Fragment summary_fragment(const FilterAnswer& answer, const ListedActivity& listed) {
  auto activity = answer.summary_of(listed.id);
  if (!activity) return {"", false};
  // A client with the first release's schema would refuse these attributes.
  if (!answer.with_requests) activity->requested = {};
  SoapContext& writer = fragment_context();
  wsa__MetadataType* metadata = summary_to_wire(writer, *activity);
  if (answer.waste_asked_for != 0)
    metadata->besd__Waste = waste_to_wire(writer, waste_of(*activity, answer.waste_asked_for));
  return {writer.fragment(*metadata, "wsa:Metadata"), activity->change == listed.change};
}

// References differ only in the id and the summary, so one with the id "?" is cut round those.
BodySection activity_section(std::string before, const Exchange& exchange) {
  SoapContext& context = fragment_context();
  std::string closing =
      context.fragment(*reference_to_wire(context, exchange.address, "?"), "bes:ActivityReference");
  std::string opening = take_through(closing, "<besd:ActivityId>");
  std::string middle = take_through(closing, "</wsa:ReferenceParameters>").substr(1);
  return {std::move(before), exchange.lists->activities.size(),
          [answer = exchange.lists, &cache = exchange.endpoint.summaries, opening, middle, closing](
              size_t index, std::string& body) {
            const ListedActivity& listed = answer->activities[index];
            body.append(opening).append(std::to_string(listed.id)).append(middle);
            if (answer->summary_of) {
              cache.append(listed.id, answer->summary_stamp(listed), body,
                           [&] { return summary_fragment(*answer, listed); });
            }
            body += closing;
          }};
}

BodySection node_section(std::string before, const Exchange& exchange) {
  return {std::move(before), exchange.lists->resource_count(),
          [answer = exchange.lists, &cache = exchange.endpoint.nodes](size_t index, std::string& body) {
            cache.append(index, answer->resource_stamp(index), body, [&] {
              SoapContext& writer = fragment_context();
              return Fragment{writer.fragment(*node_to_wire(writer, answer->resource(index)),
                                              "bes:ContainedResource",
                                              "bes:BasicResourceAttributesDocumentType")};
            });
          }};
}

}  // namespace

void add_lists(Response& response, const Exchange& exchange) {
  std::string rest = std::move(response.body);
  BodySection activities = activity_section(take_through(rest, "</bes:TotalNumberOfActivities>"), exchange);
  BodySection nodes = node_section(take_through(rest, "</bes:TotalNumberOfContainedResources>"), exchange);
  set_long_body(response, {std::move(activities), std::move(nodes), {std::move(rest)}});
}

}  // namespace besd
