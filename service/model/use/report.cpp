#include "service/model/use/report.h"

#include "service/model/activity/refusal.h"

namespace besd {

namespace {

void add_seconds(std::optional<double>& sum, Duration length, double times) {
  sum = sum.value_or(0) + in_seconds(length) * times;
}

std::optional<Time> bound_in(const char* name, std::string_view text) {
  if (trim(text).empty()) return std::nullopt;
  const auto time = parse_time(trim(text));
  if (!time) refuse_value(name, in_quotes(text) + " is not a possible time such as 2026-12-25T11:00:00Z");
  return time;
}

}  // namespace

std::string Payer::key(ReportKey by) const {
  if (by == ReportKey::user) return account;
  if (by == ReportKey::project) return project;
  return Owner::from_key(owner_key).shown().value_or("");
}

void ReportRow::add(const Run& run, Time since, Time until) {
  const Duration length = run.ended - run.started;
  const Duration inside = std::min(run.ended, until) - std::max(run.started, since);
  const bool is_inside = length > 0ms ? inside > 0ms : since <= run.started && run.started < until;
  if (!is_inside) return;
  const double part = length > 0ms ? in_seconds(inside) / in_seconds(length) : 1;
  const double processor_part = part * static_cast<double>(run.processors);
  const double gpu_part = part * static_cast<double>(run.gpus);

  ++jobs;
  add_seconds(processors_allocated, run.allocated_time, processor_part);
  add_seconds(gpus_allocated, run.allocated_time, gpu_part);
  if (run.processor_use) {
    add_seconds(processors_measured, run.processor_use->measured_for, processor_part);
    add_seconds(processors_used, run.processor_use->used, part);
  }
  if (run.gpu_use) {
    add_seconds(gpus_measured, run.gpu_use->measured_for, gpu_part);
    add_seconds(gpus_used, run.gpu_use->used, part);
  }
}

ReportQuestion ReportQuestion::parse(std::string_view by, std::string_view since, std::string_view until) {
  const auto key = trim(by).empty() ? ReportKey::user : from_name<ReportKey>(trim(by));
  if (!key) refuse_value("by", fmt::format("{} is not one of: {}", in_quotes(by), all_names<ReportKey>()));
  const ReportQuestion question{*key, bound_in("since", since), bound_in("until", until)};
  if (question.until && question.since > question.until) refuse_value("since", "it is after until");
  return question;
}

}  // namespace besd
