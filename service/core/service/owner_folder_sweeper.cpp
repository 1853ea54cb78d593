#include "service/core/service/owner_folder_sweeper.h"

#include "service/core/service/data_sets.h"

namespace besd {

void OwnerFolderSweeper::stop() {
  stopping_.request_stop();
  pool_.stop();
}

void OwnerFolderSweeper::trim_caches() {
  for (const InputCache& cache : parts_.store.read()->caches_due(current_time())) {
    post(cache.account, cache_folder(cache.owner_folder),
         [this, cache] { trim_cache(parts_, cache, parts_.settings.cache_bytes, stopping_.get_token()); });
  }
}

void OwnerFolderSweeper::remove_data_unused_since(Time cutoff) {
  for (const DataSet& set : parts_.store.read()->data_unused_since(cutoff)) {
    if (set.needed_by) continue;
    post(set.account, data_path(set.owner_folder, set.id, ""), [this, set] {
      remove_data_set(parts_, set, stopping_.get_token());
      log_info("the data {} of {} has expired (jobs.keep_days)", set.id, set.account);
    });
  }
}

void OwnerFolderSweeper::post(const std::string& account, const std::string& place,
                              std::function<void()> work) {
  const std::lock_guard lock(mutex_);
  std::erase_if(next_turns_, [now = steady_now()](const auto& turn) { return turn.second <= now; });
  if (!next_turns_.emplace(place, SteadyTime::max()).second) return;
  pool_.post(account, [this, account, place, work = std::move(work)] {
    const std::string subject = "tidying the cache and the data of " + account;
    const SteadyTime began = steady_now();
    SteadyTime next_turn = began + 10min;
    try {
      if (!stopping_.stop_requested()) work();
      problems_.worked(subject);
      // A large cache then takes a tenth of its file server's time at most.
      next_turn = began + 10 * (steady_now() - began);
    } catch (const std::exception& error) {
      if (!stopping_.stop_requested()) problems_.failed(subject, error.what());
    }
    const std::lock_guard relock(mutex_);
    next_turns_[place] = next_turn;
  });
}

}  // namespace besd
