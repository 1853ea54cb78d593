// A job's use and the totals, to and from gSOAP's types.
#include "service/formats/wire/convert.h"

namespace besd {

namespace {

template <class Wire, class Table, class Holder>
Wire* figures_to_wire(SoapContext& context, const Table& table, const Holder& holder) {
  auto* wire = context.make<Wire>();
  for_each_row(table, [&](const auto& figure) { figure.in_wire(*wire) = holder.*figure.value; });
  return wire;
}

template <class Holder, class Table, class Wire>
Holder figures_from_wire(const Table& table, const Wire* wire, Holder holder = {}) {
  if (wire != nullptr)
    for_each_row(table, [&](const auto& figure) { holder.*figure.value = figure.in_wire(*wire); });
  return holder;
}

Time time_in(const std::string& text) { return parse_time(text).value_or(Time()); }

}  // namespace

besd__JobUseType* job_use_to_wire(SoapContext& context, const JobUse& use) {
  auto* wire = context.make<besd__JobUseType>();
  wire->state = name_of(use.state);
  wire->Figures = figures_to_wire<besd__UseFiguresType>(context, use_figures, use.figures);
  for (const NodeUse& node : use.nodes) {
    auto* item = wire->Node.emplace_back(context.make<besd__NodeUseType>());
    item->name = node.name;
    item->Figures = figures_to_wire<besd__UseFiguresType>(context, use_figures, node.figures);
  }
  for (const UsePoint& point : use.series) {
    wire->Point.push_back(figures_to_wire<besd__UsePointType>(context, point_figures, point));
    wire->Point.back()->at = format_time(point.at);
  }
  for (const Advice& advice : use.advice) {
    auto* item = wire->Advice.emplace_back(context.make<besd__ReasonType>());
    item->code = advice.code;
    item->__item = advice.text;
  }
  return wire;
}

JobUse job_use_from_wire(const besd__JobUseType& wire, ActivityId id) {
  JobUse use{id, state_named(wire.state), figures_from_wire<UseFigures>(use_figures, wire.Figures)};
  for (const auto* node : wire.Node)
    use.nodes.push_back({node->name, figures_from_wire<UseFigures>(use_figures, node->Figures)});
  for (const auto* point : wire.Point)
    use.series.push_back(figures_from_wire(point_figures, point, UsePoint{time_in(point->at)}));
  for (const auto* advice : wire.Advice) use.advice.push_back({advice->code, advice->__item});
  return use;
}

besd__WasteType* waste_to_wire(SoapContext& context, const JobWaste& waste) {
  auto* wire = context.make<besd__WasteType>();
  wire->kinds = join(names_of_waste(waste.kinds), " ");
  wire->size = waste.size;
  wire->Figures = figures_to_wire<besd__UseFiguresType>(context, use_figures, waste.figures);
  return wire;
}

void report_to_wire(SoapContext& context, const UseReport& report, besd__GetUseReportResponseType& wire) {
  wire.By = name_of(report.by);
  wire.Since = format_time(report.since);
  wire.Until = format_time(report.until);
  for (const ReportRow& row : report.rows) {
    auto* item = wire.Row.emplace_back(figures_to_wire<besd__ReportRowType>(context, report_figures, row));
    item->key = row.key;
    item->jobs = row.jobs;
  }
}

UseReport report_from_wire(const besd__GetUseReportResponseType& wire) {
  UseReport report{from_name<ReportKey>(wire.By).value_or(ReportKey::user), time_in(wire.Since),
                   time_in(wire.Until)};
  for (const auto* row : wire.Row)
    report.rows.push_back(figures_from_wire(report_figures, row, ReportRow{row->key, row->jobs}));
  return report;
}

}  // namespace besd
