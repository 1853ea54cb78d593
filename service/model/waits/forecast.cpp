#include "service/model/waits/forecast.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace besd {

namespace {

constexpr int forecast_draws = 15;
constexpr double shortest_wait_shown = 10;
// With a queue ahead, this part of the estimate comes from what like jobs waited.
constexpr double weight_of_like_waits = 0.2;

const Workload& no_workload() {
  static const Workload none;
  return none;
}

double value_at(const std::vector<double>& sorted, double fraction) {
  return sorted.at(std::lround(fraction * static_cast<double>(sorted.size() - 1)));
}

// The middle of the values, and the range that has eight in ten of them.
struct Spread {
  explicit Spread(const std::vector<double>& sorted)
      : likely(value_at(sorted, 0.5)), low(value_at(sorted, 0.1)), high(value_at(sorted, 0.9)) {}

  ExpectedWait in_whole_seconds() const {
    const auto whole = [](double seconds) { return static_cast<Count>(std::ceil(seconds)); };
    return {whole(likely), whole(std::min(low, likely)), whole(std::max(high, likely))};
  }

  double likely;
  double low;
  double high;
};

}  // namespace

Forecast::Forecast(const WaitQuestion& question, const Workload* workload, const Nodes& nodes,
                   const SiteRules& rules)
    : question_(question),
      workload_(workload),
      demands_(demands_at_site(question.job, question.allowed_nodes, rules)),
      plan_(workload != nullptr ? *workload : no_workload(), nodes, rules, question.job.now) {
  const auto to_its_limit = [](const Activity& /*job*/, double limit, double /*elapsed*/) { return limit; };
  if (workload != nullptr && !demands_.empty()) wait_by_limits_ = plan_.start_of(demands_, to_its_limit);
}

std::optional<bool> Forecast::must_wait() const {
  if (!wait_by_limits_) return std::nullopt;
  return *wait_by_limits_ > 0;
}

// In rising order. Empty if no job's run time can be guessed.
std::vector<double> Forecast::drawn_waits(const RecentJobs& recent) {
  // The same question gets the same answer.
  std::minstd_rand random(workload_->running.size() + 1);
  bool has_guessed = false;
  const auto drawn = [&](const Activity& job, double limit, double elapsed) {
    const std::vector<double> times = recent.run_times_like(job, limit, elapsed);
    if (times.empty()) return limit;
    has_guessed = true;
    return times[random() % times.size()];
  };
  std::vector<double> waits;
  for (int draw = 0; draw < forecast_draws; ++draw) {
    const auto wait = plan_.start_of(demands_, drawn);
    if (!wait || !has_guessed) break;
    waits.push_back(*wait);
  }
  std::ranges::sort(waits);
  return waits;
}

// If every job is as short as the shortest of its kind. A job of no known kind may end at any moment.
double Forecast::shortest_wait(const RecentJobs& recent) {
  const auto shortest = [&](const Activity& job, double limit, double elapsed) {
    const std::vector<double> times = recent.run_times_like(job, limit, elapsed);
    return times.empty() ? elapsed : std::ranges::min(times);
  };
  const double wait = plan_.start_of(demands_, shortest).value_or(0);
  return wait < shortest_wait_shown ? 0 : wait;
}

std::vector<double> Forecast::like_waits(const RecentJobs& recent) const {
  Strings partitions;
  for (const Demand& demand : demands_)
    std::ranges::move(demand.needs.partitions(), std::back_inserter(partitions));
  return recent.waits_like(Requested::by(question_.job.needs), partitions, in_seconds(question_.waited));
}

std::optional<ExpectedWait> Forecast::expected_wait(const RecentJobs& recent) {
  // The job then waits for nodes to come back, or for a reason that only the scheduler knows.
  if (!plan_.starts_alone(demands_) || wait_by_limits_ == 0) return std::nullopt;
  const double longest = wait_by_limits_.value_or(for_ever);
  const std::vector<double> drawn = wait_by_limits_ ? drawn_waits(recent) : std::vector<double>();
  const std::vector<double> like = like_waits(recent);
  Spread spread(drawn.empty() ? std::vector{longest} : drawn);
  if (spread.likely == for_ever) {
    if (like.empty()) return std::nullopt;
    return Spread(like).in_whole_seconds();
  }
  spread.low = shortest_wait(recent);
  if (longest != for_ever) spread.high = std::max(spread.high, longest);
  if (spread.high == for_ever) spread.high = *std::prev(std::ranges::find(drawn, for_ever));
  if (!like.empty() && !workload_->waiting.empty())
    spread.likely = std::lerp(spread.likely, Spread(like).likely, weight_of_like_waits);
  return spread.in_whole_seconds();
}

}  // namespace besd
