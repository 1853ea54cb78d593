// What jobs have used: one by one, and in totals.
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

// A point or a node takes some hundred bytes of a reply, which is made whole in memory.
constexpr size_t most_details = 300'000;

// The job's own figures are in the store, so a history that cannot be read costs only the details.
class MeterSource {
 public:
  explicit MeterSource(const ServiceParts& parts) : parts_(parts) {}

  std::optional<JobMeter> meter_of(const Activity& activity) {
    if (!activity.started) return std::nullopt;
    std::optional<JobMeter> meter = parts_.use.meter_of(activity.id);
    if (!meter && activity.usage.wall_time) meter = load(activity);
    // The meter may be of an earlier run, before the job was put back in the queue.
    const bool is_of_this_run = meter && meter->started() + meter->series().length() >= activity.started;
    if (activity.phase != Phase::executing && !is_of_this_run) return std::nullopt;
    return meter;
  }

 private:
  std::optional<JobMeter> load(const Activity& activity) {
    if (has_failed_) return std::nullopt;
    try {
      if (!connection_) connection_ = parts_.recorder.file().read();
      return load_meter(*connection_, activity);
    } catch (const std::runtime_error&) {
      has_failed_ = true;
      return std::nullopt;
    }
  }

  const ServiceParts& parts_;
  std::unique_ptr<Connection> connection_;
  bool has_failed_ = false;
};

Run with_use(Run run, const std::optional<Usage>& usage) {
  if (!usage) return run;
  if (usage->processors_measured_for > 0ms) {
    run.processor_use = {usage->user_time.value_or(0ms) + usage->system_time.value_or(0ms),
                         *usage->processors_measured_for};
  }
  if (usage->gpus_measured_for > 0ms)
    run.gpu_use = {usage->gpu_time.value_or(0ms), *usage->gpus_measured_for};
  return run;
}

std::vector<ReportRow> finished_rows(std::map<std::string, ReportRow> by_key) {
  std::vector<ReportRow> rows;
  for (auto& [key, row] : by_key) {
    if (row.jobs == 0) continue;
    row.key = clean_text(key);
    ReportRow& added = rows.emplace_back(std::move(row));
    for_each_row(report_figures, [&](const auto& figure) {
      if (auto& seconds = added.*figure.value) seconds = round_measure(*seconds);
    });
  }
  std::ranges::stable_sort(rows, std::greater(), &ReportRow::processors_allocated);
  return rows;
}

}  // namespace

Answers<JobUse> Service::job_use(const Caller& caller, const std::vector<ActivityId>& ids) const {
  authorize(caller, Action::read_contents);
  const auto store = parts_.store.read();
  MeterSource meters(parts_);
  size_t details = 0;
  Answers<JobUse> answers;
  for (const ActivityId id : ids) {
    answers.push_back(answer_of([&] {
      const Activity stored = parts_.permitted(caller, Action::read_contents, *store, id);
      if (stored.is_array()) {
        throw Refusal::about(
            stored, Refusal::wrong_state,
            fmt::format("activity {} is an array; each of its elements has its own use", id));
      }
      const std::optional<JobMeter> meter = meters.meter_of(stored);
      JobUse use =
          use_of(parts_.use.with_usage(stored), meter ? &*meter : nullptr, parts_.settings.use.settle);
      details += use.nodes.size() + use.series.size();
      return use;
    }));
    if (details > most_details && ids.size() > 1)
      refuse_value("ActivityIdentifier",
                   "these jobs have too many nodes and points; ask for fewer at a time");
  }
  return answers;
}

UseReport Service::use_report(const Caller& caller, const ReportQuestion& question) const {
  authorize(caller, Action::list);
  const Time now = current_time();
  const Duration kept_for = parts_.settings.use.totals_kept_for;
  const Time kept_since = kept_for > 0ms ? now - kept_for : Time();
  UseReport report{.by = question.by, .until = std::min(now, question.until.value_or(now))};
  report.since = std::min(report.until, std::max(kept_since, question.since.value_or(kept_since)));

  const Holdings visible = parts_.visible_to(caller);
  std::map<std::string, ReportRow> by_key;
  const auto row_of = [&](const Payer& payer) -> ReportRow* {
    if (!visible.include(payer.owner_key, payer.account)) return nullptr;
    return &by_key[payer.key(report.by)];
  };

  const auto store = parts_.store.read();
  std::unordered_map<std::int64_t, ReportRow*> by_payer;
  for (const auto& [id, payer] : store->payers()) by_payer[id] = row_of(payer);
  store->for_each_ended_run(report.since, report.until, [&](std::int64_t payer, const Run& run) {
    if (ReportRow* row = by_payer.at(payer)) row->add(run, report.since, report.until);
  });
  store->for_each_running(now, [&](ActivityId id, const Payer& payer, const Run& run) {
    if (run.started >= report.until) return;
    if (ReportRow* row = row_of(payer))
      row->add(with_use(run, parts_.use.usage_so_far(id)), report.since, report.until);
  });
  report.rows = finished_rows(std::move(by_key));
  return report;
}

}  // namespace besd
