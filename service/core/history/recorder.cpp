#include "service/core/history/recorder.h"

namespace besd {

Recorder::Recorder(const HistorySettings& settings, const NodeCache& nodes, UseTracker& use,
                   std::function<bool()> knows_allocations)
    : settings_(settings),
      nodes_(nodes),
      use_(use),
      knows_allocations_(std::move(knows_allocations)),
      file_(settings),
      frames_(file_, settings) {}

void Recorder::recover(const std::vector<std::shared_ptr<const Job>>& unfinished) {
  std::unique_ptr<Connection> connection;
  attempt("opening", [&] {
    file_.write([](Connection& /*only_opened*/) {});
    connection = file_.read();
  });
  for (const auto& job : unfinished) {
    if (job->activity.phase != Phase::executing) continue;
    std::optional<JobMeter> saved;
    if (connection && !attempt("reading", [&] { saved = load_meter(*connection, job->activity); }))
      connection.reset();
    use_.follow(job->activity, std::move(saved));
  }
}

void Recorder::start() {
  ticker_.emplace("history", std::min<Duration>(1s, settings_.step / 4), [this] { make_round(); });
}

void Recorder::stop() {
  if (!ticker_) return;
  ticker_.reset();
  const size_t reviews = use_.meter_count() / UseTracker::reviewed_at_once + 1;
  for (size_t review = 0; review < reviews; ++review) save_meters(/*all_are_due=*/true);
  attempt("closing", [this] { frames_.finish(current_time()); });
}

void Recorder::expire(const HistoryCutoffs& cutoffs) {
  const std::lock_guard lock(mutex_);
  cutoffs_ = cutoffs;
}

void Recorder::make_round() {
  const Time now = current_time();
  if (frames_.is_due(now)) {
    is_healthy_ = attempt("recording nodes in",
                          [&] { frames_.add(*nodes_.snapshot(), now, steady_now(), knows_allocations_()); });
  }
  save_meters(/*all_are_due=*/false);
  if (steady_now() < next_removal_) return;
  next_removal_ = steady_now() + settings_.step;
  attempt("removing old records from", [this] { remove_old(); });
}

void Recorder::save_meters(bool all_are_due) {
  const std::vector<MeterToSave> due = use_.review(all_are_due);
  if (due.empty()) return;
  attempt("saving jobs' use in", [&] {
    file_.check_room();
    file_.write([&](Connection& connection) {
      for (const MeterToSave& job : due) save_meter(connection, job, current_time());
    });
  });
  // The meters are released whether saved or not, so that a file which cannot be written does not fill the
  // memory.
  use_.release(due);
}

void Recorder::remove_old() {
  std::unique_lock lock(mutex_);
  const std::optional<HistoryCutoffs> cutoffs = cutoffs_;
  lock.unlock();
  if (!std::filesystem::exists(settings_.file)) return;
  file_.write([&](Connection& connection) {
    bool had_any = cutoffs && FrameWriter::remove_expired(connection, cutoffs->frames);
    if (cutoffs && cutoffs->meters && remove_meters_saved_before(connection, *cutoffs->meters))
      had_any = true;
    if (file_.is_too_large(connection)) {
      problems_.failed("keeping the whole history",
                       "it has reached history.max_bytes, so the oldest goes early");
      // Whichever is older goes first.
      const std::int64_t oldest_frame = connection.number("SELECT min(time) FROM frame");
      const bool had_meters = remove_meters_saved_before(connection, from_milliseconds(oldest_frame));
      if (had_meters || FrameWriter::remove_oldest(connection)) had_any = true;
    }
    if (had_any) next_removal_ = SteadyTime::min();
  });
}

bool Recorder::attempt(const char* what, const std::function<void()>& step) {
  const std::string subject = fmt::format("{} {}", what, settings_.file.string());
  try {
    step();
    problems_.worked(subject);
    return true;
  } catch (const std::exception& error) {
    problems_.failed(subject, error.what());
    return false;
  }
}

}  // namespace besd
