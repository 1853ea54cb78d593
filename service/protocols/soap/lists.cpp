// A filter's two lists. The lists are made as they are sent, so that a long reply is never whole in memory.
// gSOAP cannot write half of an element, so gSOAP's reply is written without the lists, and cut where the
// lists belong.
#include "service/formats/wire/list_items.h"
#include "service/protocols/routes/node_section.h"
#include "service/protocols/soap/exchange.h"

namespace besd {

namespace {

BodySection activity_section(std::string before, const Exchange& exchange) {
  const auto& answer = exchange.lists;
  if (answer->activities.empty()) return {std::move(before)};
  auto append_item = [answer, form = ReferenceText(exchange.address), window = SummaryWindow(answer)](
                         size_t index, std::string& body) mutable {
    Activity* activity = answer->read_summaries ? window.summary_at(index) : nullptr;
    if (activity == nullptr) return form.append_bare(body, answer->activities[index]);
    if (!answer->with_requests) {
      activity->requested = {};
      activity->cancel_requested = false;
      activity->files.clear();
      activity->file_bytes.reset();
    }
    if (answer->waste_asked_for == 0) return form.append(body, *activity);
    form.append(body, *activity, waste_of(*activity, answer->waste_asked_for));
  };
  return {std::move(before), answer->activities.size(), std::move(append_item)};
}

}  // namespace

void add_lists(Response& response, const Exchange& exchange) {
  std::string rest = std::move(response.body);
  BodySection activities = activity_section(take_through(rest, "</bes:TotalNumberOfActivities>"), exchange);
  BodySection nodes = node_section(take_through(rest, "</bes:TotalNumberOfContainedResources>"),
                                   exchange.lists, append_node_xml, "");
  set_long_body(response, {std::move(activities), std::move(nodes), {std::move(rest)}});
}

}  // namespace besd
