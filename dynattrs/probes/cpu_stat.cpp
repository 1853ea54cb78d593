#include "dynattrs/probes/cpu_stat.h"

#include <cmath>

#include "common/failure.h"

namespace besd {

ProcessorTicks parse_cpu_stat(std::string_view text) {
  ProcessorTicks ticks;
  for (const auto line : split(text, "\n")) {
    if (!line.starts_with("cpu")) continue;
    const auto fields = words(line);
    // The line of totals, "cpu", has no number.
    const auto number = parse_number<std::uint32_t>(fields[0].substr(3));
    if (!number) continue;
    auto& counters = ticks[*number];
    for (size_t i = 0; i < counters.size() && i + 1 < fields.size(); ++i)
      counters.at(i) = parse_number<Count>(fields[i + 1]).value_or(0);
  }
  if (ticks.empty()) fail("it lists no processor");
  return ticks;
}

std::vector<ProcessorUse> utilization_between(const ProcessorTicks& before, const ProcessorTicks& after) {
  constexpr size_t idle = 3;
  constexpr size_t iowait = 4;
  std::vector<ProcessorUse> uses;
  for (const auto& [number, now] : after) {
    const auto earlier = before.find(number);
    if (earlier == before.end()) continue;
    double busy = 0;
    double all = 0;
    for (size_t i = 0; i < now.size(); ++i) {
      // Counters do fall: iowait can, and so can any after a processor comes back online.
      const Count earlier_ticks = earlier->second.at(i);
      if (now.at(i) < earlier_ticks) continue;
      const auto change = static_cast<double>(now.at(i) - earlier_ticks);
      all += change;
      if (i != idle && i != iowait) busy += change;
    }
    if (all > 0) uses.push_back({number, static_cast<float>(busy / all)});
  }
  return uses;
}

double parse_five_minute_load(std::string_view text) {
  const auto fields = words(text);
  const auto load = fields.size() > 1 ? parse_number<double>(fields[1]) : std::nullopt;
  if (!load || !std::isfinite(*load) || *load < 0) fail("it holds no load average");
  return *load;
}

}  // namespace besd
