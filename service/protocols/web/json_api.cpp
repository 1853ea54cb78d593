#include "service/protocols/web/json_api.h"

#include "service/formats/json/json_view.h"
#include "service/formats/json/use_json.h"
#include "service/protocols/routes/node_section.h"
#include "service/protocols/web/responding.h"
#include "service/protocols/web/url_filter.h"

namespace besd {

namespace {

// Smaller reports are read on the network thread.
constexpr size_t large_report = 16 << 10;

using SharedAnswer = std::shared_ptr<const FilterAnswer>;

BodySection activity_list(const SharedAnswer& answer) {
  auto append_item = [answer, window = SummaryWindow(answer), is_first = true](size_t index,
                                                                               std::string& body) mutable {
    const Activity* activity = window.summary_at(index);
    if (activity == nullptr) return;
    if (!std::exchange(is_first, false)) body += ',';
    if (answer->waste_asked_for == 0) return append_activity_json(body, *activity);
    body += activity_json(*activity, waste_of(*activity, answer->waste_asked_for));
  };
  return {activities_json_opening(*answer), answer->activities.size(), std::move(append_item)};
}

BodySection node_list(const SharedAnswer& answer) {
  return node_section(nodes_json_opening(*answer), answer, append_node_json, ",");
}

}  // namespace

std::vector<Route> JsonApi::routes() {
  std::vector<Route> all{
      {"GET", "/api/v1/activities", Route::needs_login, "activities",
       [this](const SharedVisit& visit) { list(FilterTerm::activities, visit); }, &pools_.listings},
      {"GET", "/api/v1/nodes", Route::needs_login, "nodes",
       [this](const SharedVisit& visit) { list(FilterTerm::nodes, visit); }, &pools_.listings},
      {"GET", "/api/v1/partitions", Route::needs_login, "partitions",
       [this](const SharedVisit& visit) { list_partitions(visit); }},
      {"GET", "/api/v1/report", Route::needs_login, "totals",
       [this](const SharedVisit& visit) { give_totals(visit); }, &pools_.listings},
      {"GET", "/api/v1/notices", Route::needs_login, "notices",
       [this](const SharedVisit& visit) { list_notices(visit); }, &pools_.listings},
      {"PUT", "/api/v1/nodes/{name...}", Route::needs_login, "report",
       [this](const SharedVisit& visit) { report_node(visit); }, &pools_.parsing, large_report},
      {"DELETE", "/api/v1/nodes/{name...}", Route::needs_login, "other",
       [this](const SharedVisit& visit) { forget_node(visit); }},
  };
  for (Route& route : all) route.has_429 = false;
  return all;
}

void JsonApi::list(FilterTerm::About about, const SharedVisit& visit) const {
  Service::check_access(visit->caller, Action::list);
  Filter filter = read_url_filter(about, visit->request.query, limits_.filter_terms);
  const auto make_response = [about](const SharedAnswer& answer) {
    Response response{.content_type = "application/json", .headers = {{"Cache-Control", "no-store"}}};
    BodySection list = about == FilterTerm::activities ? activity_list(answer) : node_list(answer);
    set_long_body(response, {std::move(list), {"]}\n"}});
    return response;
  };
  service_.list(visit->caller, std::move(filter), responding_with<SharedAnswer>(visit, make_response));
}

void JsonApi::list_partitions(const SharedVisit& visit) const {
  Service::check_access(visit->caller, Action::list);
  refuse_any_parameter(*visit);
  const Filter filter{.given = true, .want_activities = false, .want_nodes = false, .partitions = true};
  const auto make_response = [](const SharedAnswer& answer) {
    return Response{200, "application/json", partitions_answer_json(*answer)};
  };
  service_.list(visit->caller, filter, responding_with<SharedAnswer>(visit, make_response));
}

void JsonApi::give_totals(const SharedVisit& visit) const {
  Service::check_access(visit->caller, Action::list);
  const UseReport report = service_.use_report(
      visit->caller, read_url_report_question(visit->request.query, limits_.filter_terms));
  visit->respond(json_response(200, report_json(report)));
}

void JsonApi::list_notices(const SharedVisit& visit) const {
  Service::check_access(visit->caller, Action::read_notices);
  const auto parameters = read_url_parameters(visit->request.query, {"digest"});
  const auto given = parameters.find("digest");
  const auto with_digest =
      given != parameters.end() ? parse_boolean(given->second.empty() ? "true" : given->second) : false;
  if (!with_digest) refuse_value("digest", "it must be empty, true or false");
  visit->respond(json_response(200, notices_json(service_.due_notices(visit->caller, *with_digest))));
}

void JsonApi::report_node(const SharedVisit& visit) const {
  const bool accepted =
      service_.report_node(visit->caller, visit->parameters.at("name"), visit->request.body);
  if (!accepted)
    return visit->respond(
        error_response(409, "the service has no inventory for this node; send it", "needs-inventory"));
  visit->respond({204});
}

void JsonApi::forget_node(const SharedVisit& visit) const {
  const std::string& name = visit->parameters.at("name");
  const auto make_response = [name](NodeCache::Forgotten result) {
    if (result == NodeCache::Forgotten::gone) return Response{204};
    if (result == NodeCache::Forgotten::unknown)
      return error_response(404, "there is no node " + in_quotes(name));
    return error_response(
        409, name +
                 " cannot be removed: it is this service's own machine, or the scheduler still lists "
                 "it. Only its reports were forgotten");
  };
  service_.forget_node(visit->caller, name, responding_with<NodeCache::Forgotten>(visit, make_response));
}

}  // namespace besd
