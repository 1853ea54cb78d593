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

besd__ElementsUseType* elements_to_wire(SoapContext& context, const ElementsUse& elements) {
  auto* wire = context.make<besd__ElementsUseType>();
  wire->started = elements.started;
  wire->outOfMemory = elements.out_of_memory;
  wire->outOfTime = elements.out_of_time;
  wire->Least = figures_to_wire<besd__UseFiguresType>(context, use_figures, elements.least);
  wire->Median = figures_to_wire<besd__UseFiguresType>(context, use_figures, elements.median);
  wire->Most = figures_to_wire<besd__UseFiguresType>(context, use_figures, elements.most);
  return wire;
}

besd__ReportRowType* row_to_wire(SoapContext& context, const ReportRow& row) {
  auto* wire = figures_to_wire<besd__ReportRowType>(context, report_figures, row);
  wire->key = row.key();
  if (row.keys.size() > 1) wire->Key = row.keys;
  wire->period = unless_empty(row.period);
  wire->jobs = row.jobs;
  return wire;
}

ReportRow row_from_wire(const besd__ReportRowType& wire) {
  const Strings keys = wire.Key.empty() ? Strings{wire.key} : wire.Key;
  return figures_from_wire(report_figures, &wire, ReportRow{keys, wire.period.value_or(""), wire.jobs});
}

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
  wire->source = unless_empty(use.source);
  for (const RunUse& run : use.runs) {
    auto* item = wire->Run.emplace_back(context.make<besd__RunUseType>());
    item->started = format_time(run.started);
    if (run.ended) item->ended = format_time(*run.ended);
    item->Figures = figures_to_wire<besd__UseFiguresType>(context, use_figures, run.figures);
  }
  if (use.elements) wire->Elements = elements_to_wire(context, *use.elements);
  return wire;
}

JobUse job_use_from_wire(const besd__JobUseType& wire, ActivityId id) {
  JobUse use{id, state_named(wire.state), figures_from_wire<UseFigures>(use_figures, wire.Figures)};
  for (const auto* node : wire.Node)
    use.nodes.push_back({node->name, figures_from_wire<UseFigures>(use_figures, node->Figures)});
  for (const auto* point : wire.Point)
    use.series.push_back(figures_from_wire(point_figures, point, UsePoint{time_in(point->at)}));
  for (const auto* advice : wire.Advice) use.advice.push_back({advice->code, advice->__item});
  use.source = wire.source.value_or("");
  const auto figures_in = [](const besd__UseFiguresType* figures) {
    return figures_from_wire<UseFigures>(use_figures, figures);
  };
  for (const auto* run : wire.Run)
    use.runs.push_back(
        {time_in(run->started), parse_time(run->ended.value_or("")), figures_in(run->Figures)});
  if (const auto* all = wire.Elements)
    use.elements = {all->started,           all->outOfMemory,        all->outOfTime,
                    figures_in(all->Least), figures_in(all->Median), figures_in(all->Most)};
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
  wire.By = names_of_keys(report.by);
  wire.Since = format_time(report.period.since);
  wire.Until = format_time(report.period.until);
  if (report.per) wire.Per = name_of(*report.per);
  for (const ReportRow& row : report.rows) wire.Row.push_back(row_to_wire(context, row));
  wire.Total = row_to_wire(context, report.total);
  for (const Gap& gap : report.gaps) {
    auto* item = wire.Gap.emplace_back(context.make<besd__GapType>());
    item->since = format_time(gap.period.since);
    item->until = format_time(gap.period.until);
    item->why = clean_text(gap.why);
  }
}

UseReport report_from_wire(const besd__GetUseReportResponseType& wire) {
  UseReport report{parse_report_keys(wire.By),
                   from_name<CalendarStep>(wire.Per.value_or("")),
                   {time_in(wire.Since), time_in(wire.Until)}};
  for (const auto* row : wire.Row) report.rows.push_back(row_from_wire(*row));
  if (wire.Total != nullptr) report.total = row_from_wire(*wire.Total);
  for (const auto* gap : wire.Gap)
    report.gaps.push_back({{time_in(gap->since), time_in(gap->until)}, gap->why});
  return report;
}

}  // namespace besd
