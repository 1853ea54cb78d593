#include "service/core/service/accounting_reader.h"

namespace besd {

namespace {

// A scheduler has sent its late records by the time that its accounting has answered for this long.
constexpr Duration records_late_by = 10min;
constexpr Duration shortest_pause = 2s;
constexpr Duration longest_pause = 5min;

constexpr Duration widest_window = 8 * one_day;
constexpr size_t records_in_a_window = 2000;
constexpr size_t records_in_a_commit = 50;

Time whole_seconds(Time time) { return std::chrono::floor<std::chrono::seconds>(time); }

}  // namespace

void AccountingReader::start() {
  if (parts_.backend.accounting() != nullptr && parts_.settings.use.imported_for > 0ms)
    ticker_.emplace("accounting", 250ms, [this] { make_round(); });
}

void AccountingReader::stop() {
  stopping_.request_stop();
  ticker_.reset();
}

bool AccountingReader::has_work() const {
  const Accounting* accounting = parts_.backend.accounting();
  return accounting != nullptr && parts_.settings.use.imported_for > 0ms && accounting->exists();
}

std::optional<AccountingStatus> AccountingReader::status() const {
  if (!has_work()) return std::nullopt;
  const std::lock_guard lock(mutex_);
  return status_.value_or(AccountingStatus{current_time() - parts_.settings.use.imported_for});
}

void AccountingReader::set_status(AccountingStatus status) {
  const std::lock_guard lock(mutex_);
  status_ = std::move(status);
}

// Rounds come quickly after any change, and then ever more rarely.
void AccountingReader::make_round() {
  constexpr const char* subject = "reading the scheduler's accounting";
  // A record is judged by the site's rules, which come with the first poll.
  if (!has_work() || !parts_.backend.contact().value().polled_at || steady_now() < next_round_) return;
  try {
    if (!answering_since_) answering_since_ = steady_now();
    read_what_is_missing();
    failing_since_.reset();
    problems_.worked(subject);
  } catch (const std::runtime_error& error) {
    if (stopping_.stop_requested()) return;
    answering_since_.reset();
    if (!failing_since_) failing_since_ = steady_now();
    problems_.failed(subject, error.what());
    AccountingStatus failed = status().value_or(AccountingStatus());
    failed.problem = error.what();
    set_status(std::move(failed));
  }
  const auto unchanged_for = steady_now() - answering_since_.value_or(failing_since_.value_or(steady_now()));
  next_round_ = steady_now() +
                std::clamp(std::chrono::ceil<Duration>(unchanged_for / 2), shortest_pause, longest_pause);
}

void AccountingReader::read_what_is_missing() {
  const UseSettings& settings = parts_.settings.use;
  const std::optional<Duration> kept_for = parts_.backend.accounting()->kept_for(stopping_.get_token());
  Duration wanted = settings.imported_for;
  if (settings.totals_kept_for > 0ms) wanted = std::min(wanted, settings.totals_kept_for);
  // The tracker should meet a job first, since a listing tells more than a record.
  const SchedulerContact contact = parts_.backend.contact().value();
  const std::optional<Period> watched = parts_.backend.watched();
  const Time now = current_time();
  const Time until = whole_seconds(contact.reachable && watched ? std::min(now, watched->until) : now) - 1s;
  const Time since = whole_seconds(now - std::min(wanted, kept_for.value_or(wanted)));
  set_status({since, kept_for && *kept_for < wanted});

  const bool has_all_come = steady_now() - answering_since_.value() >= records_late_by;
  auto reader = parts_.store.read();
  const std::optional<Time> settled_before = reader->accounting_settled();
  std::vector<Period> covered = reader->covered(Coverage::accounting);
  reader.reset();
  const Time settled = std::min(settled_before.value_or(until - 1h), until - records_late_by);
  const auto settle = [this](Time time) {
    parts_.writer.write_and_wait(
        [&](Transaction& transaction) { transaction.store.set_accounting_settled(time); });
  };
  if (!settled_before) settle(settled);
  for (Period& period : covered) period.until = std::min(period.until, settled);
  // Whoever tries a new service looks for the latest jobs first.
  if (!settled_before) read({std::max(since, settled), until});
  for (const Period hole : holes_in({since, until}, std::move(covered))) read(hole);
  if (has_all_come) settle(until - records_late_by);
}

// The window follows how busy the cluster was.
void AccountingReader::read(Period hole) {
  const bool is_long = hole.length() > widest_window;
  if (is_long) log_info("reading the scheduler's accounting from {} on", format_time(hole.since));
  while (hole.since < hole.until) {
    const Period period{hole.since, std::min(hole.until, whole_seconds(hole.since + window_))};
    const SteadyTime began = steady_now();
    std::vector<RecordedRun> records;
    try {
      records = parts_.backend.accounting()->ended_in(period, stopping_.get_token());
    } catch (const Accounting::TooMuch&) {
      if (period.length() <= 1s) throw;
      window_ = std::max<Duration>(1s, period.length() / 4);
      rest_after(began);
      continue;
    }
    if (records.size() < records_in_a_window / 2) window_ = std::min(2 * window_, widest_window);
    if (records.size() > records_in_a_window) window_ = std::max<Duration>(1s, window_ / 2);
    if (!records.empty()) rest_after(began);
    store(std::move(records), period);
    hole.since = period.until;
  }
  if (is_long) log_info("the scheduler's accounting has been read up to {}", format_time(hole.until));
}

// In small commits, so that no request waits long behind one.
void AccountingReader::store(std::vector<RecordedRun> records, Period period) {
  const Duration listed_for = parts_.settings.records_kept_for;
  const Time listed_since = listed_for > 0ms ? current_time() - listed_for : Time();
  for (size_t first = 0; first < records.size(); first += records_in_a_commit) {
    const SteadyTime began = steady_now();
    const auto some =
        std::span(records).subspan(first, std::min(records_in_a_commit, records.size() - first));
    for (RecordedRun& record : some) parts_.use.complete_usage(record.job);
    parts_.engine.take_records(some, listed_since);
    rest_after(began);
  }
  parts_.writer.write_and_wait(
      [&](Transaction& transaction) { transaction.store.add_coverage(Coverage::accounting, period); });
}

// Throws if the service is stopping.
void AccountingReader::rest_after(SteadyTime began) {
  std::unique_lock lock(mutex_);
  resting_.wait_for(lock, stopping_.get_token(), 2 * (steady_now() - began), [] { return false; });
  if (stopping_.stop_requested()) throw std::runtime_error("the service is stopping");
}

}  // namespace besd
