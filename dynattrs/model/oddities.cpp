#include "dynattrs/model/oddities.h"

#include <algorithm>

namespace besd {

namespace {

// A node that is down is expected to say nothing.
bool is_silent(const Node& node, const BlindSpots& blind_spots, SteadyTime now) {
  const bool is_still_awaited = blind_spots.awaits_reports && !node.sample;
  return node.lacks_report(now) && !is_still_awaited && node.state() != NodeState::down;
}

std::optional<Oddity> oddity_of_processors(const Totals& totals) {
  if (!totals.processors_busy || !totals.processors_allocated) return std::nullopt;
  const auto allocated = static_cast<double>(*totals.processors_allocated);
  if (*totals.processors_busy < 0.1 * allocated) return Oddity::idle_processors;
  // A little is always used by the system itself.
  const double slack = std::max(0.5, 0.05 * static_cast<double>(totals.processors_configured.value_or(0)));
  if (*totals.processors_busy > allocated + slack) return Oddity::unallocated_load;
  return std::nullopt;
}

// A node whose jobs are not measured can still show that all of its GPUs of one model are idle.
bool has_idle_gpu(const Node& node) {
  const auto is_idle = [](const ResourceTotals& resource) {
    return resource.kind == "gpu" && resource.allocated > 0U && resource.utilization.value_or(1) < 0.005;
  };
  return !node.sample->idle_gpu_activities.empty() || std::ranges::any_of(node.totals.resources, is_idle);
}

}  // namespace

Oddities oddities_of(const Node& node, const BlindSpots& blind_spots, SteadyTime now) {
  if (is_silent(node, blind_spots, now)) return {Oddity::silent};
  if (!node.measured(now) || blind_spots.has_old_allocations) return {};
  Oddities found;
  if (const auto of_processors = oddity_of_processors(node.totals)) found.push_back(*of_processors);
  if (has_idle_gpu(node)) found.push_back(Oddity::idle_gpu);
  return found;
}

Strings names_in(const Oddities& oddities) {
  Strings names;
  for (const Oddity oddity : oddities) names.emplace_back(name_of(oddity));
  return names;
}

}  // namespace besd
