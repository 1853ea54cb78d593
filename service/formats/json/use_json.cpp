#include "service/formats/json/use_json.h"

namespace besd {

namespace {

template <class Table, class Holder>
Json with_figures(Json out, const Table& table, const Holder& holder) {
  for_each_row(table, [&](const auto& figure) { put(out, figure.name, holder.*figure.value); });
  return out;
}

}  // namespace

Json job_use_json(const JobUse& use) {
  Json out = with_figures({{"id", use.id},
                           {"state", name_of(use.state)},
                           {"status", usage_status(use.state)},
                           {"nodes", Json::array()},
                           {"series", Json::array()},
                           {"advice", Json::array()}},
                          use_figures, use.figures);
  for (const NodeUse& node : use.nodes)
    out["nodes"].push_back(with_figures({{"name", node.name}}, use_figures, node.figures));
  for (const UsePoint& point : use.series)
    out["series"].push_back(with_figures({{"at", format_time(point.at)}}, point_figures, point));
  for (const Advice& advice : use.advice)
    out["advice"].push_back({{"code", advice.code}, {"text", advice.text}});
  return out;
}

Json waste_json(const JobWaste& waste) {
  return with_figures({{"kinds", names_of_waste(waste.kinds)}, {"size", waste.size}}, use_figures,
                      waste.figures);
}

Json report_json(const UseReport& report) {
  Json out{{"by", name_of(report.by)},
           {"since", format_time(report.since)},
           {"until", format_time(report.until)},
           {"rows", Json::array()}};
  for (const ReportRow& row : report.rows)
    out["rows"].push_back(with_figures({{"key", row.key}, {"jobs", row.jobs}}, report_figures, row));
  return out;
}

}  // namespace besd
