#include "service/core/notices/wording.h"

#include <fmt/format.h>

#include "service/model/activity/activity_fields.h"

namespace besd {

namespace {

constexpr size_t most_rows_in_a_digest = 10;

std::string as_text(const std::string& users_text, size_t longest) {
  return clean_text(shortened(printable(users_text), longest));
}

std::string title_of(const Activity& job) {
  std::string title = fmt::format("{} {}", job.is_array() ? "Array" : "Job", job.id);
  Strings more;
  if (!job.name.empty()) more.push_back('"' + as_text(job.name, 80) + '"');
  if (!job.local_id.empty()) more.push_back("Slurm id " + as_text(job.local_id, 40));
  return more.empty() ? title : fmt::format("{} ({})", title, join(more, ", "));
}

std::string advice_lines(const std::vector<Advice>& advice) {
  std::string text;
  for (const Advice& one : advice) text += "\n  " + as_text(one.text, 900);
  return text;
}

std::string ending_of(const Activity& job) {
  if (job.state == State::finished) return "has finished";
  return job.state == State::cancelled ? "was cancelled" : "has failed";
}

std::string hours_in(std::optional<double> seconds) {
  return fmt::format("{:.1f}", seconds.value_or(0) / 3600);
}

std::string amount_text(std::string_view unit, std::optional<double> allocated,
                        std::optional<double> measured, std::optional<double> unused) {
  const std::string text = fmt::format("{} {} hours", hours_in(allocated), unit);
  if (!unused) return text + " (their use was not measured)";
  const bool is_whole = measured.value_or(0) >= 0.95 * allocated.value_or(0);
  return fmt::format("{} ({} unused{})", text, hours_in(unused),
                     is_whole ? "" : ", of " + hours_in(measured) + " measured");
}

std::string totals_text(const ReportRow& row) {
  std::string text = fmt::format(
      "{} {}, with {}", row.jobs, row.jobs == 1 ? "job" : "jobs",
      amount_text("processor", row.processors_allocated, row.processors_measured, row.processors_unused));
  if (row.gpus_allocated > 0)
    text += " and " + amount_text("GPU", row.gpus_allocated, row.gpus_measured, row.gpus_unused);
  return text;
}

// The middle of a day has that day's date in nearly every zone.
std::string week_of(const UseReport& report) {
  return "the week to " +
         format_time(report.period.until - 12h).substr(0, std::string_view("2026-12-27").size());
}

std::string opening_of(const UseReport& report, std::string_view whose, const ReportRow& row) {
  std::string text = fmt::format("In {}, {} {}.", week_of(report), whose, totals_text(row));
  if (row.median_wait)
    text += fmt::format("\nThe median wait was {}.", human_duration(from_seconds(*row.median_wait)));
  if (!report.gaps.empty())
    text += "\nJobs may be missing from these totals, since " + as_text(report.gaps.front().why, 500) + ".";
  return text;
}

std::string table_of(std::string_view heading, const std::vector<ReportRow>& rows) {
  std::string text = fmt::format("\n\n{}:", heading);
  for (size_t row = 0; row < std::min(rows.size(), most_rows_in_a_digest); ++row)
    text += fmt::format("\n  {}: {}", rows[row].key().empty() ? "(none)" : as_text(rows[row].key(), 80),
                        totals_text(rows[row]));
  return text;
}

}  // namespace

// An id alone would not do. A new store gives it out again, and after a restore an outside job may get
// another.
std::string Wording::key_of(std::string_view what, const Activity& job) {
  const bool is_outside = job.owner.kind == Owner::Kind::account;
  const std::string name = is_outside ? job.account + " " + job.local_id : std::to_string(job.id);
  return fmt::format("{} {} {} ", what, name, format_time(job.submitted));
}

std::string Wording::link_to(const Activity& job) const {
  return fmt::format("{}/?view=job&id={}", page_url_, job.id);
}

Json Wording::as_listed(const Activity& job, const std::vector<Advice>& advice) const {
  Json out{{"id", job.id}, {"link", link_to(job)}};
  for_each_public_field([&](const auto& field) { put(out, field.name, public_value(field.of(job))); });
  for (const Advice& one : advice) out["advice"].push_back({{"code", one.code}, {"text", one.text}});
  return out;
}

Notice Wording::wasting(const AdvisedJob& job, const std::vector<Activity>& elements) const {
  const Activity& activity = job.activity;
  const std::string subject = title_of(activity) + " leaves much of what it asked for unused";
  Notice notice{
      key_of("wasting", activity), NoticeEvent::wasting, activity.account, subject,
      fmt::format("{}.{}\n  This is from the start of its run. For all of it, see bes usage {}, or {}",
                  subject, advice_lines(job.advice), activity.id, link_to(activity))};
  if (!activity.is_array()) notice.activities.push_back(as_listed(activity, job.advice));
  for (const Activity& element : elements) notice.activities.push_back(as_listed(element, job.advice));
  return notice;
}

Notice Wording::ended(const AdvisedJob& job) const {
  const Activity& activity = job.activity;
  const std::string subject = title_of(activity) + " " + ending_of(activity);
  std::string text = subject;
  if (activity.started && activity.ended)
    text += " after " + human_duration(*activity.ended - *activity.started);
  if (!activity.reason.text.empty()) text += ": " + as_text(activity.reason.text, 500);
  text +=
      fmt::format(".{}\n  See bes logs {}, or {}", advice_lines(job.advice), activity.id, link_to(activity));
  return {key_of("ended", activity),
          NoticeEvent::ended,
          activity.account,
          subject,
          text,
          Json::array({as_listed(activity, job.advice)})};
}

Notice Wording::expiring(const Activity& job) const {
  const std::string size =
      job.file_bytes ? fmt::format(" ({})", human_bytes(static_cast<double>(*job.file_bytes))) : "";
  const std::string text =
      fmt::format("{} will be deleted with its files{} at {}.\n  To keep them, run bes get {}. See {}",
                  title_of(job), size, format_time(job.expires.value()), job.id, link_to(job));
  return {key_of("expiring", job),
          NoticeEvent::expiring,
          job.account,
          title_of(job) + " will soon be deleted with its files",
          text,
          Json::array({as_listed(job)})};
}

Notice Wording::idle_gpu_warning(const Activity& whole, const Activity& job, const IdleGpuSettings& settings,
                                 Time now) const {
  const std::string text = fmt::format(
      "{} has left all of its GPUs idle for {}.\n  This site cancels {} whose GPUs stay idle for another {}. "
      "Start the work "
      "on them, or submit the job without GPUs.\n  See bes usage {}, or {}",
      title_of(job), human_duration(settings.warn_after),
      whole.is_array() ? "each element of the array" : "a job", human_duration(settings.cancel_after.value()),
      job.id, link_to(job));
  return {key_of("idle-gpus", whole) + format_time(now),
          NoticeEvent::wasting,
          job.account,
          title_of(whole) + " will be cancelled if its GPUs stay idle",
          text,
          Json::array({as_listed(job)}),
          /*is_warning=*/true};
}

Notice Wording::idle_gpu_cancel(const Activity& job, const std::string& why) const {
  const std::string subject = title_of(job) + " was cancelled for its idle GPUs";
  return {key_of("ended", job),
          NoticeEvent::ended,
          job.account,
          subject,
          fmt::format("{} was {}.\n  See {}", title_of(job), why, link_to(job)),
          Json::array({as_listed(job)})};
}

void Wording::add_wasters(Notice& digest, const std::vector<AdvisedJob>& wasters, bool with_users) const {
  if (!wasters.empty()) digest.text += "\n\nThese jobs left the most unused.";
  for (const auto& [job, advice] : wasters) {
    const std::string user = with_users ? " of " + as_text(job.account, 80) : "";
    digest.text +=
        fmt::format("\n\n{}{}:{}\n  See {}", title_of(job), user, advice_lines(advice), link_to(job));
    digest.activities.push_back(as_listed(job, advice));
  }
  digest.text += "\n\nbes report has more, and so has " + page_url_ + "/";
}

Notice Wording::users_digest(const ReportRow& row, const UseReport& week,
                             const std::vector<AdvisedJob>& wasters) const {
  Notice digest{fmt::format("digest {} {}", format_time(week.period.until), row.key()), NoticeEvent::digest,
                row.key(), "Your jobs in " + week_of(week), opening_of(week, "you ran", row)};
  add_wasters(digest, wasters, /*with_users=*/false);
  return digest;
}

Notice Wording::operators_digest(const std::string& to, const UseReport& by_user, const UseReport& by_project,
                                 const std::vector<AdvisedJob>& wasters) const {
  Notice digest{"operator's digest " + format_time(by_user.period.until), NoticeEvent::digest, to,
                "The cluster in " + week_of(by_user), opening_of(by_user, "the cluster ran", by_user.total)};
  digest.text += table_of("The largest projects", by_project.rows);
  std::vector<ReportRow> users = by_user.rows;
  std::ranges::stable_sort(users, std::greater(), &ReportRow::processors_unused);
  digest.text += table_of("The users with the most unused processor time", users);
  add_wasters(digest, wasters, /*with_users=*/true);
  return digest;
}

}  // namespace besd
