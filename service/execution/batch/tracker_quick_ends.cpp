// The part of BatchTracker that notices a short job's end before the next poll is due. The job's folder shows
// when its script has ended, and only then is the scheduler asked, which still decides how it ended. That is
// done only on a quiet cluster, so a busy one is polled no more often than the settings say.
#include "service/execution/batch/tracker.h"

namespace besd {

namespace {

constexpr size_t most_jobs_when_quiet = 16;
constexpr size_t most_rows_when_quiet = 1000;  // With those that have ended, which a poll lists too.
constexpr size_t most_watched = 8;
// Beside a longer job, a few seconds more are little.
constexpr Duration end_watched_for = 30s;
// The scheduler hears of an end a moment after the script has noted it, and may then run an epilog.
constexpr int looks_for_an_end = 3;

}  // namespace

bool BatchTracker::is_quiet() const {
  // Where others' jobs are hidden from us, the cluster may be busy however few we see.
  return poller_.sees_all_jobs() && poller_.in_contact() && jobs_.size() <= most_jobs_when_quiet &&
         listed_keys_.size() <= most_rows_when_quiet;
}

void BatchTracker::watch_for_end(const TrackedJob& tracked) {
  if (!is_quiet() || watched_ >= most_watched) return;
  ++watched_;
  parts_.runner.watch(tracked.account(), tracked.job->folder(), end_watched_for,
                      [this, id = tracked.id()](bool has_ended) {
                        --watched_;
                        if (!has_ended || find(id, Tracking::following) == nullptr || !is_quiet()) return;
                        looks_owed_[id] = looks_for_an_end;
                        poller_.hurry(0ms);
                      });
}

void BatchTracker::look_again_for_ends() {
  for (auto& [id, looks] : looks_owed_) --looks;
  std::erase_if(looks_owed_, [this](const auto& owed) {
    return owed.second == 0 || find(owed.first, Tracking::following) == nullptr;
  });
  if (!looks_owed_.empty() && is_quiet()) poller_.hurry(50ms);
}

}  // namespace besd
