#include "service/core/service/report_gaps.h"

namespace besd {

ReportGaps::ReportGaps(const ServiceParts& parts, const StoreReader& store, Time kept_since,
                       std::string why_not_kept)
    : kept_since_(kept_since),
      why_not_kept_(std::move(why_not_kept)),
      can_miss_jobs_(parts.backend.contact().has_value()),
      accounting_(parts.accounting.status()),
      longest_run_(store.longest_run()),
      read_(store.covered(Coverage::accounting)),
      covered_(store.covered(Coverage::watched)) {
  std::ranges::copy(read_, std::back_inserter(covered_));
  std::optional<Period> watched = parts.backend.watched();
  if (!watched) return;
  // The next poll will bring what has happened since the last.
  const auto contact = parts.backend.contact();
  if (contact && contact->reachable && contact->polled_at < watched->until + 1min)
    watched->until = Time::max();
  covered_.push_back(*watched);
}

std::optional<Time> ReportGaps::covered_since() const {
  if (!can_miss_jobs_ || covered_.empty()) return std::nullopt;
  return std::max(kept_since_, std::ranges::min_element(covered_, {}, &Period::since)->since);
}

std::vector<Gap> ReportGaps::within(Period asked) const {
  std::vector<Gap> gaps;
  const auto add = [&](Period period, const std::string& why) {
    if (period.length() >= 1s) gaps.push_back({period, why});
  };
  add({asked.since, std::min(asked.until, kept_since_)}, why_not_kept_);
  if (!can_miss_jobs_) return gaps;
  for (const Period hole : holes_in({std::max(asked.since, kept_since_), asked.until}, covered_)) {
    const Time read_from = std::clamp(accounting_ ? accounting_->since : hole.since, hole.since, hole.until);
    add({hole.since, read_from}, why_missing(hole.since));
    add({read_from, hole.until}, why_missing(read_from));
  }
  // The accounting is read by when jobs ended, so a hole after the period may hide jobs that ran in the
  // period.
  const auto has_its_end = [&](Period period) {
    return period.since < asked.until && asked.until <= period.until;
  };
  const auto later = holes_in({asked.until, current_time()}, covered_);
  if (!later.empty() && std::ranges::any_of(read_, has_its_end) &&
      std::ranges::count_if(covered_, has_its_end) == 1) {
    const Time hidden_from = later.front().since;
    add({std::max(asked.since, hidden_from - longest_run_), asked.until}, why_missing(hidden_from));
  }
  return gaps;
}

std::string ReportGaps::why_missing(Time at) const {
  if (!accounting_)
    return "besd did not see all of the scheduler's jobs then, and reads no accounting; it fills such gaps "
           "where the site runs slurmdbd";
  if (at < accounting_->since && accounting_->is_limited_by_scheduler)
    return "the scheduler's accounting has purged its records of that time";
  if (at < accounting_->since)
    return "the scheduler's accounting is not read that far back (use.import_days)";
  if (!accounting_->problem.empty())
    return "the scheduler's accounting cannot be read: " + accounting_->problem;
  return "the scheduler's accounting is still being read; ask again later";
}

}  // namespace besd
