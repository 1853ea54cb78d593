#include "service/model/use/tally.h"

#include <cmath>

namespace besd {

namespace {

std::optional<double> figure_if(bool is_known, double value) {
  if (!is_known) return std::nullopt;
  return round_measure(value);
}

}  // namespace

bool overlaps(const Run& run, Period period) {
  if (run.ended <= run.started) return period.since <= run.started && run.started < period.until;
  return std::max(run.started, period.since) < std::min(run.ended, period.until);
}

double quantile_of(std::vector<float>& values, double part) {
  const auto rank = std::llround(std::ceil(part * static_cast<double>(values.size()) - 1e-9));
  const auto place = values.begin() + std::max<std::ptrdiff_t>(0, rank - 1);
  std::ranges::nth_element(values, place);
  return std::round(static_cast<double>(*place) * 1000) / 1000;
}

double median_of(std::vector<float>& values) {
  const double just_over_half = 0.5 + 0.25 / static_cast<double>(values.size());
  const double lower = quantile_of(values, 0.5);
  return (lower + quantile_of(values, just_over_half)) / 2;
}

void Tally::Sums::add(const Sums& other) {
  allocated += other.allocated;
  measured += other.measured;
  used += other.used;
  unused += other.unused;
  is_known |= other.is_known;
  is_measured |= other.is_measured;
}

void Tally::count_job(const Run& run) {
  ++jobs_;
  if (!run.gpus) ++jobs_with_unknown_gpus_;
}

void Tally::add(const Run& run, Period period) {
  count_job(run);
  if (run.wait && run.started >= period.since) waits_.push_back(static_cast<float>(in_seconds(*run.wait)));
  const Duration length = run.ended - run.started;
  const Duration inside = std::min(run.ended, period.until) - std::max(run.started, period.since);
  const double part = length > inside ? in_seconds(inside) / in_seconds(length) : 1;

  // `busy` is how much of `usable` was in use, as a mean over the time measured.
  const auto add_to = [&](Sums& sums, std::int64_t given, std::int64_t usable, Duration measured_for,
                          double busy) {
    const auto amount = static_cast<double>(given);
    sums.is_known = true;
    sums.allocated += part * amount * in_seconds(run.allocated_time);
    if (measured_for <= 0ms) return;
    const double seconds = part * in_seconds(measured_for);
    sums.is_measured = true;
    sums.measured += amount * seconds;
    sums.used += busy * seconds;
    if (usable > 0) sums.unused += amount * seconds * std::max(0.0, 1 - busy / static_cast<double>(usable));
  };
  const auto add_time = [&](Sums& sums, std::int64_t given, std::int64_t usable,
                            const std::optional<Measured>& time) {
    const Measured known = time.value_or(Measured());
    const double busy =
        time ? static_cast<double>(known.amount) / static_cast<double>(known.measured_for.count()) : 0;
    add_to(sums, given, usable, known.measured_for, busy);
  };
  add_time(processors_, run.processors, run.usable_processors, run.processor_time);
  if (run.gpus) add_time(gpus_, *run.gpus, *run.gpus, run.gpu_time);
  const Measured peak = run.peak_memory.value_or(Measured());
  if (run.memory_bytes)
    add_to(memory_, *run.memory_bytes, *run.memory_bytes, peak.measured_for,
           static_cast<double>(peak.amount));
}

void Tally::add_sums_of(const Tally& other) {
  processors_.add(other.processors_);
  gpus_.add(other.gpus_);
  memory_.add(other.memory_);
  waits_.insert(waits_.end(), other.waits_.begin(), other.waits_.end());
}

ReportRow Tally::row(Capacity capacity, Duration length) && {
  const auto share_of = [&](const Sums& sums, Count available) -> std::optional<double> {
    if (!sums.is_known || available == 0 || length <= 0ms) return std::nullopt;
    return std::round(1e9 * sums.allocated / (static_cast<double>(available) * in_seconds(length))) / 1e9;
  };
  // A sum of none but zeros says nothing of the jobs whose GPUs are not known.
  if (jobs_with_unknown_gpus_ > 0 && gpus_.allocated == 0) gpus_.is_known = false;
  ReportRow row{.jobs = jobs_,
                .processors_allocated = figure_if(processors_.is_known, processors_.allocated),
                .processors_measured = figure_if(processors_.is_measured, processors_.measured),
                .processors_used = figure_if(processors_.is_measured, processors_.used),
                .gpus_allocated = figure_if(gpus_.is_known, gpus_.allocated),
                .gpus_measured = figure_if(gpus_.is_measured, gpus_.measured),
                .gpus_used = figure_if(gpus_.is_measured, gpus_.used),
                .processors_unused = figure_if(processors_.is_measured, processors_.unused),
                .gpus_unused = figure_if(gpus_.is_measured, gpus_.unused),
                .memory_allocated = figure_if(memory_.is_known, std::round(memory_.allocated)),
                .memory_measured = figure_if(memory_.is_measured, std::round(memory_.measured)),
                .memory_used = figure_if(memory_.is_measured, std::round(memory_.used)),
                .memory_unused = figure_if(memory_.is_measured, std::round(memory_.unused)),
                .capacity_share = share_of(processors_, capacity.processors),
                .gpu_capacity_share = share_of(gpus_, capacity.gpus)};
  if (jobs_with_unknown_gpus_ > 0) row.jobs_with_unknown_gpus = jobs_with_unknown_gpus_;
  if (waits_.empty()) return row;
  row.median_wait = median_of(waits_);
  row.p90_wait = quantile_of(waits_, 0.9);
  return row;
}

}  // namespace besd
