#include "client/report_charts.h"

#include <fmt/format.h>

#include "client/report_table.h"
#include "service/formats/xml/writing.h"

namespace besd {

namespace {

constexpr double chart_width = 1000;
constexpr size_t most_bars = 15;

struct BarPart {
  const char* meaning;
  const char* colour;
};
constexpr auto bar_parts =
    std::to_array<BarPart>({{"used", "#2566b0"}, {"unused", "#ec9a3c"}, {"not measured", "#bcc4d0"}});

struct Bar {
  std::string name;
  std::array<double, bar_parts.size()> seconds{};

  double all() const { return seconds[0] + seconds[1] + seconds[2]; }

  void add(const ReportRow& row, const Amount& amount) {
    const double allocated = (row.*amount.allocated).value_or(0);
    const double measured = std::min(allocated, (row.*amount.measured).value_or(0));
    const double unused = std::min(measured, (row.*amount.unused).value_or(0));
    seconds[0] += measured - unused;
    seconds[1] += unused;
    seconds[2] += allocated - measured;
  }
};

std::string rectangle(const Bar& bar, size_t part, double x, double y, double width, double height) {
  if (bar.seconds.at(part) <= 0) return "";
  return fmt::format(
      R"(<rect x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}" fill="{}"><title>{}: {} hours {}</title></rect>)",
      x, y, width, height, bar_parts.at(part).colour, html_text(bar.name),
      hours_for_page(bar.seconds.at(part)), bar_parts.at(part).meaning);
}

std::string label(double x, double y, std::string_view anchor, const std::string& text) {
  return fmt::format("<text x=\"{:.1f}\" y=\"{:.1f}\" text-anchor=\"{}\">{}</text>\n", x, y, anchor,
                     html_text(text));
}

std::string with_legend(const std::string& shapes, double height) {
  std::string html = "<p class=\"legend\">";
  for (const BarPart& part : bar_parts)
    html += fmt::format(R"(<span><i style="background: {}"></i>{}</span>)", part.colour, part.meaning);
  return html + fmt::format(
                    "</p>\n<svg role=\"img\" aria-label=\"A bar chart of the figures in the table below\" "
                    "viewBox=\"0 0 {} {}\">\n{}</svg>\n",
                    chart_width, height, shapes);
}

std::vector<Bar> largest_bars(const UseReport& report, const Amount& amount) {
  std::map<Strings, Bar> by_keys;
  for (const ReportRow& row : report.rows) by_keys[row.keys].add(row, amount);
  std::vector<Bar> bars;
  for (auto& [keys, bar] : by_keys) {
    Strings names = keys;
    std::ranges::replace(names, std::string(), std::string("(none)"));
    bar.name = join(names, " / ");
    if (bar.all() > 0) bars.push_back(std::move(bar));
  }
  std::ranges::stable_sort(bars, std::greater(), &Bar::all);
  if (bars.size() <= most_bars) return bars;
  Bar others{fmt::format("{} others", bars.size() - most_bars + 1)};
  for (const Bar& bar : std::span(bars).subspan(most_bars - 1)) {
    for (size_t part = 0; part < bar_parts.size(); ++part) others.seconds.at(part) += bar.seconds.at(part);
  }
  bars.resize(most_bars - 1);
  bars.push_back(std::move(others));
  return bars;
}

double largest_of(const std::vector<Bar>& bars) {
  double largest = 1e-9;
  for (const Bar& bar : bars) largest = std::max(largest, bar.all());
  return largest;
}

}  // namespace

std::string chart_by_key(const UseReport& report, const Amount& amount) {
  constexpr double left = 250;
  constexpr double right = 90;
  constexpr double step = 26;
  const std::vector<Bar> bars = largest_bars(report, amount);
  const double scale = (chart_width - left - right) / largest_of(bars);
  std::string shapes;
  double y = 0;
  for (const Bar& bar : bars) {
    shapes += label(left - 8, y + 15, "end", shortened(bar.name, 34));
    double x = left;
    for (size_t part = 0; part < bar_parts.size(); ++part) {
      shapes += rectangle(bar, part, x, y, bar.seconds.at(part) * scale, step - 6);
      x += bar.seconds.at(part) * scale;
    }
    shapes += label(x + 6, y + 15, "start", hours_for_page(bar.all()));
    y += step;
  }
  return with_legend(shapes, y);
}

std::string chart_by_period(const UseReport& report, const Amount& amount) {
  constexpr double left = 90;
  constexpr double top = 10;
  constexpr double bottom = 230;
  constexpr size_t most_labels = 10;
  std::map<std::string, Bar> by_name;
  Strings partial;
  const Zone zone = Zone::local();
  for (const CalendarPeriod& period : cut_into(report.period, report.per.value(), zone)) {
    by_name[period.name];
    const Period whole = period_around(period.period.since, report.per.value(), zone).period;
    if (whole.since < report.period.since || whole.until > report.period.until)
      partial.push_back(period.name);
  }
  for (const ReportRow& row : report.rows) by_name[row.period].add(row, amount);
  std::vector<Bar> bars;
  bars.reserve(by_name.size());
  for (const auto& [name, bar] : by_name) bars.push_back({name, bar.seconds});

  const double largest = largest_of(bars);
  const double step = std::min(120.0, (chart_width - left - 30) / static_cast<double>(bars.size()));
  std::string shapes;
  for (const double part : {0.0, 0.5, 1.0}) {
    const double y = bottom - part * (bottom - top);
    shapes +=
        fmt::format(R"(<line x1="{0}" x2="{1}" y1="{2}" y2="{2}" stroke="#e3e7ee"/>)", left, chart_width, y);
    shapes += label(left - 8, y + 4, "end", hours_for_page(part * largest));
  }
  const size_t labelled_every = (bars.size() + most_labels - 1) / most_labels;
  for (size_t index = 0; index < bars.size(); ++index) {
    const double x = left + step * static_cast<double>(index);
    double y = bottom;
    for (size_t part = 0; part < bar_parts.size(); ++part) {
      const double height = bars[index].seconds.at(part) / largest * (bottom - top);
      y -= height;
      shapes += rectangle(bars[index], part, x + 0.1 * step, y, 0.8 * step, height);
    }
    if (index % labelled_every == 0) shapes += label(x + step / 2, bottom + 18, "middle", bars[index].name);
  }
  const std::string note = partial.empty()
                               ? ""
                               : fmt::format("<p>The report covers only a part of the {} {}.</p>\n",
                                             name_of(report.per.value()), join(partial, ", and of "));
  return with_legend(shapes, bottom + 26) + note;
}

std::string html_text(std::string_view text) { return xml_escaped(clean_text(printable(text))); }

std::string in_thousands(double number, int decimals) {
  std::string text = fmt::format("{:.{}f}", number, decimals);
  for (size_t end = std::min(text.find('.'), text.size()); end > 3; end -= 3) text.insert(end - 3, ",");
  return text;
}

std::string hours_for_page(double seconds) {
  const double hours = seconds / 3600;
  if (hours > 0 && hours < 1) return hours_text(seconds);
  return in_thousands(hours, hours >= 100 || hours == 0 ? 0 : 1);
}

}  // namespace besd
