#include "service/protocols/web/openapi.h"

#include <set>

#include "common/failure.h"
#include "dynattrs/model/metrics.h"
#include "generated/embedded.h"
#include "service/formats/json/job_json.h"
#include "service/formats/json/json_fields.h"
#include "service/model/activity/activity_fields.h"
#include "service/model/filter/terms.h"
#include "service/model/placement/partition.h"
#include "service/model/use/report.h"
#include "service/model/use/use_view.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

template <class Value>
Json schema_for(const std::optional<Value>& /*example*/) {
  if constexpr (std::is_same_v<Value, bool>) return schema_of_type("boolean");
  if constexpr (std::is_floating_point_v<Value>) return schema_of_type("number");
  if constexpr (std::is_same_v<Value, std::string>) return schema_of_type("string");
  return {{"type", "integer"}, {"format", "int64"}};
}

// What openapi.json says of a property, such as its description, is kept.
void add_property(Json& schema, const char* name, Json type) {
  Json& property = schema["properties"][name];
  if (property.is_object()) type.update(property);
  property = std::move(type);
}

template <class Holder, class Table>
void add_figures(Json& schema, const Table& table) {
  const Holder example{};
  for_each_row(table, [&](const auto& figure) {
    add_property(schema, figure.name, schema_for(example.*figure.value));
  });
}

void add_tables(Json& schemas) {
  const Activity activity;
  for_each_public_field([&](const auto& field) {
    add_property(schemas.at("Activity"), field.name, schema_for(public_value(field.of(activity))));
  });
  const Totals totals;
  for_each_row(node_metrics, [&](const auto& metric) {
    add_property(schemas.at("Status"), metric.json_key, schema_for(totals.*metric.total));
  });
  for (const char* name : {"Usage", "NodeUsage", "RunUsage", "Figures", "Waste"})
    add_figures<UseFigures>(schemas.at(name), use_figures);
  add_figures<UsePoint>(schemas.at("UsagePoint"), point_figures);
  add_figures<ReportRow>(schemas.at("ReportRow"), report_figures);
  add_figures<PartitionFigures>(schemas.at("Partition"), partition_figures);
  schemas["Job"] = job_request_schema(JobPurpose::submit);
  schemas["Update"] = job_request_schema(JobPurpose::update);
  schemas["Rerun"] = job_request_schema(JobPurpose::rerun);
  schemas["PreviewedJob"] = job_request_schema(JobPurpose::preview);
}

Json parameter_schema(ValueType type) {
  if (type == ValueType::count) return {{"type", "integer"}, {"format", "int64"}, {"minimum", 0}};
  return schema_of_type(type == ValueType::flag ? "boolean" : "string");
}

Json filter_parameters(FilterTerm::About about) {
  Json parameters = Json::array();
  const auto add = [&](std::string_view name, const Json& schema, const std::string& description) {
    if (!name.empty())
      parameters.push_back(
          {{"name", name}, {"in", "query"}, {"schema", schema}, {"description", description}});
  };
  for (const FilterTerm& term : filter_terms()) {
    if (term.about != about) continue;
    const Json value = parameter_schema(term.type);
    add(term.parameter, term.once ? value : list_schema(value),
        fmt::format("The filter's term {}.", term.name));
    for (const TermPart& part : term.parts)
      add(part.parameter, parameter_schema(part.type),
          fmt::format("The {} of the filter's term {}.", part.name, term.name));
  }
  return parameters;
}

Json make_openapi() {
  Json document = parse_json(embedded_files().at("service/protocols/web/openapi.json"));
  document["info"]["version"] = BESD_VERSION;
  add_tables(document["components"]["schemas"]);
  Json& paths = document["paths"];
  paths.at("/api/v1/activities").at("get")["parameters"] = filter_parameters(FilterTerm::activities);
  paths.at("/api/v1/nodes").at("get")["parameters"] = filter_parameters(FilterTerm::nodes);
  const Strings shaping_a_list{"sort", "foldArrays", "newestFirst", "limit", "after", "changedAfter", "wait"};
  for (const Json& parameter : filter_parameters(FilterTerm::activities)) {
    if (!contains(shaping_a_list, parameter.at("name").get<std::string>()))
      paths.at("/api/v1/report").at("get").at("parameters").push_back(parameter);
  }
  for (Json& path : paths) {
    for (Json& operation : path)
      operation["responses"]["default"] = {{"$ref", "#/components/responses/Error"}};
  }
  return document;
}

const Json& openapi_document() {
  static const Json document = make_openapi();
  return document;
}

}  // namespace

std::string openapi_text(const std::string& prefix) {
  Json document = openapi_document();
  if (!prefix.empty()) document["servers"][0]["url"] = prefix;
  return json_text(document, 1) + "\n";
}

Route openapi_route() {
  const auto handle = [](const SharedVisit& visit) {
    refuse_any_parameter(*visit);
    // Only the settings give a prefix, so every request has the same.
    static const std::string text = openapi_text(visit->prefix());
    visit->respond({200, "application/json", text});
  };
  return {"GET", "/api/v1/openapi.json", Route::open, "openapi", handle};
}

void check_against_openapi(const std::vector<Route>& routes) {
  std::set<std::string> described;
  for (const auto& [path, operations] : openapi_document().at("paths").items()) {
    for (const auto& [method, operation] : operations.items()) described.insert(upper(method) + " " + path);
  }
  for (const Route& route : routes) {
    const std::string name = route.method + " " + replace_all(route.pattern, "...}", "}");
    const bool is_described = described.erase(name) > 0;
    if (!is_described && route.pattern.starts_with("/api/")) fail("openapi.json lacks the route {}", name);
  }
  if (!described.empty()) fail("openapi.json has {}, which is no route", *described.begin());
}

}  // namespace besd
