#include "service/core/service/reports.h"

#include "service/core/service/report_gaps.h"
#include "service/model/use/tally.h"

namespace besd {

namespace {

// The reply is made whole in memory.
constexpr size_t most_rows = 50'000;
constexpr Duration longest_cut_period = 40 * 366 * one_day;

// Which runs a filter selects. A run knows who paid for it. Any other term needs the run's activity, and so
// reaches back only as far as activities are kept.
class RunFilter {
 public:
  RunFilter(const ServiceParts& parts, const StoreReader& store, const ActivityQuery& query) : query_(query) {
    ActivityQuery rest = query;
    for (Strings* of_payers :
         {&rest.accounts, &rest.owner_keys, &rest.projects, &rest.partitions, &rest.qualities_of_service})
      of_payers->clear();
    rest.visible = {};
    if (rest != ActivityQuery()) {
      if (rest.waste != 0) rest.running_wasters = parts.use.running_wasters(rest.waste);
      matches_ = store.find(rest, unbounded);
    }
    // A job may have projects besides the one that it is charged to. But an account of the scheduler's must
    // have the scheduler's total.
    Strings named = query.projects;
    if (!named.empty() && parts.backend.contact()) {
      for (const auto& [id, payer] : store.payers()) std::erase(named, payer.project);
    }
    if (!named.empty()) in_projects_ = store.find({.projects = named}, unbounded);
  }

  bool needs_activities() const { return matches_.has_value(); }

  bool admits(const Payer& payer) const {
    const auto allows = [](const Strings& wanted, const std::string& value) {
      return wanted.empty() || contains(wanted, value);
    };
    return query_.visible.include(payer.owner_key, payer.account) && allows(query_.accounts, payer.account) &&
           allows(query_.owner_keys, payer.owner_key) && allows(query_.partitions, payer.partition) &&
           allows(query_.qualities_of_service, payer.quality_of_service);
  }

  // For a payer that is admitted.
  bool admits(ActivityId id, const Payer& payer) const {
    if (matches_ && !std::ranges::binary_search(*matches_, id)) return false;
    return query_.projects.empty() || contains(query_.projects, payer.project) ||
           std::ranges::binary_search(in_projects_, id);
  }

 private:
  const ActivityQuery& query_;
  std::optional<std::vector<ActivityId>> matches_;
  std::vector<ActivityId> in_projects_;
};

// The nodes are today's, since nobody knows what the cluster had before the service came.
class Capacities {
 public:
  Capacities(std::shared_ptr<const Snapshot> nodes, const ReportQuestion& question)
      : nodes_(std::move(nodes)), question_(question) {}

  // With no keys, of all that the filter leaves.
  Capacity of(const Strings& keys) {
    std::pair<Strings, std::string> part{question_.filter.activities.partitions, ""};
    for (size_t place = 0; place < keys.size(); ++place) {
      if (question_.by[place] == ReportKey::partition && !keys[place].empty()) part.first = {keys[place]};
      if (question_.by[place] == ReportKey::gpu) part.second = keys[place];
    }
    const auto [known, is_new] = known_.try_emplace(part);
    if (is_new) known->second = add_up(part.first, part.second);
    return known->second;
  }

 private:
  Capacity add_up(const Strings& partitions, const std::string& model) const {
    Capacity capacity;
    for (const Node* node : select_nodes(*nodes_, {.partitions = partitions})) {
      if (node->state() == NodeState::unscheduled) continue;
      capacity.processors += node->inventory->processors.value_or(0);
      for (const Resource& resource : node->inventory->resources) {
        if (resource.kind == "gpu" && (model.empty() || resource.model == model))
          capacity.gpus += resource.count;
      }
    }
    return capacity;
  }

  const std::shared_ptr<const Snapshot> nodes_;
  const ReportQuestion& question_;
  std::map<std::pair<Strings, std::string>, Capacity> known_;
};

// A tally for each group of runs in each day, week or month.
class Tallies {
 public:
  // The group of a payer's runs without GPUs, and of those with GPUs.
  using Groups = std::array<size_t, 2>;

  Tallies(const ReportQuestion& question, Period whole)
      : by_(question.by), whole_(whole), first_start_(whole.until) {
    periods_ = {{"", whole}};
    if (!question.per) return;
    whole.since = std::max(whole.since, whole.until - longest_cut_period);
    periods_ = cut_into(whole, *question.per, question.zone);
  }

  Groups groups_of(const Payer& payer) { return {group_of(payer, false), group_of(payer, true)}; }

  void add(const Groups& groups, const Run& run) {
    if (!overlaps(run, whole_)) return;
    total_.count_job(run);
    first_start_ = std::min(first_start_, run.started);
    const size_t group = groups.at(run.gpus > 0 ? 1 : 0);
    auto period = std::ranges::upper_bound(periods_, run.started, {},
                                           [](const CalendarPeriod& one) { return one.period.until; });
    for (; period != periods_.end() && overlaps(run, period->period); ++period)
      tallies_[group * periods_.size() + (period - periods_.begin())].add(run, period->period);
    if (tallies_.size() > most_rows)
      refuse(Refusal::invalid,
             "the report would have more than {} rows; use fewer keys, longer steps or a shorter period",
             most_rows);
  }

  Time first_start() const { return first_start_; }

  // `report.period` may have been narrowed since, by a part with no run in it.
  void add_rows(UseReport& report, Capacities& capacities) && {
    for (auto& [place, tally] : tallies_) {
      const CalendarPeriod& period = periods_[place % periods_.size()];
      const Strings& keys = *keys_[place / periods_.size()];
      total_.add_sums_of(tally);
      const Duration length = period.period.until - std::max(period.period.since, report.period.since);
      ReportRow& row = report.rows.emplace_back(std::move(tally).row(capacities.of(keys), length));
      std::ranges::transform(keys, std::back_inserter(row.keys), clean_text);
      row.period = period.name;
    }
    report.total = std::move(total_).row(capacities.of({}), report.period.length());
    std::ranges::sort(report.rows, [](const ReportRow& one, const ReportRow& other) {
      return std::tie(one.period, other.processors_allocated, one.keys) <
             std::tie(other.period, one.processors_allocated, other.keys);
    });
  }

 private:
  size_t group_of(const Payer& payer, bool has_gpus) {
    Strings keys;
    for (const ReportKey key : by_) keys.push_back(key_of_run(key, payer, has_gpus));
    const auto [group, is_new] = groups_.try_emplace(std::move(keys), groups_.size());
    if (is_new) keys_.push_back(&group->first);
    return group->second;
  }

  const ReportKeys by_;
  const Period whole_;
  std::vector<CalendarPeriod> periods_;
  std::map<Strings, size_t> groups_;
  std::vector<const Strings*> keys_;  // By group.
  std::unordered_map<size_t, Tally> tallies_;
  Tally total_;
  Time first_start_;
};

void add_runs(const ServiceParts& parts, const StoreReader& store, const RunFilter& filter, Period period,
              Tallies& tallies) {
  const std::map<std::int64_t, Payer> payers = store.payers();
  std::unordered_map<std::int64_t, std::pair<const Payer*, Tallies::Groups>> admitted;
  for (const auto& [id, payer] : payers) {
    if (filter.admits(payer)) admitted[id] = {&payer, tallies.groups_of(payer)};
  }
  store.for_each_ended_run(period, [&](ActivityId id, std::int64_t payer, const Run& run) {
    const auto found = admitted.find(payer);
    if (found != admitted.end() && filter.admits(id, *found->second.first))
      tallies.add(found->second.second, run);
  });
  store.for_each_running(current_time(), [&](ActivityId id, Payer payer, Run run) {
    if (!filter.admits(payer) || !filter.admits(id, payer)) return;
    if (const std::optional<Usage> usage = parts.use.usage_so_far(id)) {
      run.add_use(*usage);
      payer.gpu_model = usage->gpu_model;
    }
    tallies.add(tallies.groups_of(payer), run);
  });
}

std::pair<Time, std::string> kept_since(const ServiceSettings& settings, const RunFilter& filter, Time now) {
  const auto since = [now](Duration kept_for) { return kept_for > 0ms ? now - kept_for : Time(); };
  const Time of_totals = since(settings.use.totals_kept_for);
  const Time of_activities = since(settings.records_kept_for);
  if (filter.needs_activities() && of_activities > of_totals)
    return {of_activities,
            "this filter needs the jobs' own records, which are no longer kept (jobs.record_days or "
            "jobs.keep_days)"};
  return {of_totals, "totals are no longer kept for that time (use.totals_keep_days)"};
}

}  // namespace

UseReport make_report(const ServiceParts& parts, const ReportQuestion& question) {
  const Time now = current_time();
  const auto store = parts.store.read();
  const RunFilter filter(parts, *store, question.filter.activities);
  const auto [kept, why_not_kept] = kept_since(parts.settings, filter, now);
  const ReportGaps gaps(parts, *store, kept, why_not_kept);
  const std::optional<Time> covered_since = gaps.covered_since();
  const Time until = std::min(now, question.until.value_or(now));
  const Period asked{question.since.value_or(covered_since < until ? covered_since.value_or(kept) : kept),
                     until};

  UseReport report{question.by, question.per, {std::min(until, std::max(kept, asked.since)), until}};
  Tallies tallies(question, report.period);
  add_runs(parts, *store, filter, report.period, tallies);
  // The answer claims no time of which nothing is known.
  if (covered_since || !question.since)
    report.period.since =
        std::max(report.period.since, std::min(covered_since.value_or(until), tallies.first_start()));
  Capacities capacities(parts.nodes.snapshot(), question);
  std::move(tallies).add_rows(report, capacities);
  report.gaps = gaps.within(asked);
  return report;
}

UseReport Service::use_report(const Caller& caller, ReportQuestion question) const {
  authorize(caller, Action::list);
  question.filter = parts_.for_caller(caller, std::move(question.filter));
  return make_report(parts_, question);
}

}  // namespace besd
