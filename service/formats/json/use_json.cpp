#include "service/formats/json/use_json.h"

namespace besd {

namespace {

template <class Table, class Holder>
Json with_figures(Json out, const Table& table, const Holder& holder) {
  for_each_row(table, [&](const auto& figure) { put(out, figure.name, holder.*figure.value); });
  return out;
}

Json figures_json(const UseFigures& figures) { return with_figures(Json::object(), use_figures, figures); }

Json row_json(const ReportRow& row, const ReportKeys& by) {
  Json out = with_figures({{"key", row.key()}, {"jobs", row.jobs}}, report_figures, row);
  for (size_t place = 0; place < std::min(by.size(), row.keys.size()); ++place)
    out["keys"][name_of(by[place])] = row.keys[place];
  put(out, "period", unless_empty(row.period));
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
  put(out, "source", unless_empty(use.source));
  for (const RunUse& run : use.runs) {
    Json item = with_figures({{"started", format_time(run.started)}}, use_figures, run.figures);
    if (run.ended) item["ended"] = format_time(*run.ended);
    out["runs"].push_back(std::move(item));
  }
  if (const auto& all = use.elements) {
    out["elements"] = {{"started", all->started},
                       {"outOfMemory", all->out_of_memory},
                       {"outOfTime", all->out_of_time},
                       {"least", figures_json(all->least)},
                       {"median", figures_json(all->median)},
                       {"most", figures_json(all->most)}};
  }
  return out;
}

Json waste_json(const JobWaste& waste) {
  return with_figures({{"kinds", names_of_waste(waste.kinds)}, {"size", waste.size}}, use_figures,
                      waste.figures);
}

Json report_json(const UseReport& report) {
  Json out{{"by", names_of_keys(report.by)},
           {"since", format_time(report.period.since)},
           {"until", format_time(report.period.until)},
           {"rows", Json::array()},
           {"total", row_json(report.total, {})}};
  if (report.per) out["per"] = name_of(*report.per);
  for (const ReportRow& row : report.rows) out["rows"].push_back(row_json(row, report.by));
  for (const Gap& gap : report.gaps)
    out["gaps"].push_back({{"since", format_time(gap.period.since)},
                           {"until", format_time(gap.period.until)},
                           {"why", clean_text(gap.why)}});
  return out;
}

Json notices_json(const std::vector<NoticeMessage>& messages) {
  Json notices = Json::array();
  for (const NoticeMessage& message : messages) {
    Json item{{"event", name_of(message.event)},
              {"user", message.user},
              {"subject", message.subject},
              {"text", message.text},
              {"activities", message.activities}};
    if (message.is_over_limit) item["overLimit"] = true;
    notices.push_back(std::move(item));
  }
  return {{"notices", std::move(notices)}};
}

}  // namespace besd
