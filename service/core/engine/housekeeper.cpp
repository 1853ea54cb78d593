#include "service/core/engine/housekeeper.h"

#include "service/accounts/runner_client/runner_client.h"

namespace besd {

Housekeeper::Housekeeper(Engine& engine) : engine_(engine) {
  ticker_.emplace(std::chrono::seconds(1), [this] {
    // A write that fails here has been logged once by the writer. Removing folders may be what frees the
    // disk.
    std::ignore = answer_of([this] {
      remove_old_activities();
      if (!engine_.writer().healthy())
        engine_.writer().write([](Transaction& transaction) { transaction.store.touch(); });
      expire_uploads();
      return true;
    });
  });
}

void Housekeeper::expire_uploads() {
  const std::int64_t seconds = engine_.parts().settings.await_seconds;
  const auto store = engine_.parts().store.read();
  for (const ActivityId id : store->awaiting_since_before(current_time() - seconds * one_second)) {
    Strings missing = store->job(find_activity(*store, id)).spec.awaited_files;
    std::erase_if(missing, [arrived = store->arrived_files(id)](const std::string& file) {
      return contains(arrived, file);
    });
    const std::string text = fmt::format("{} was not uploaded within {} (staging.await_seconds)",
                                         join(missing, ", "), human_duration(seconds));
    engine_.report(id, {Event::awaited, current_time(), Ending::failed(reason::staging, text)});
  }
}

void Housekeeper::remove_old_activities() {
  constexpr size_t batch_size = 500;
  const EngineParts& parts = engine_.parts();
  if (parts.settings.keep_days == 0) return;
  std::map<std::string, std::vector<Job>> by_account;
  {
    const auto store = parts.store.read();
    const auto ids =
        store->ended_before(current_time() - static_cast<Time>(parts.settings.keep_days * 86400 * one_second),
                            skipped_, batch_size);
    if (ids.empty()) skipped_ = 0;
    for (const ActivityId id : ids) {
      Job job = store->job(find_activity(*store, id));
      by_account[job.activity.account].push_back(std::move(job));
    }
  }
  for (const auto& [account, jobs] : by_account) {
    Strings folders;
    for (const Job& job : jobs) {
      if (job.ours()) folders.push_back(job.folder());
    }
    // Folders first: after a crash in between, the activity is still there to be removed again.
    try {
      if (!folders.empty())
        parts.runner.call(account, {{"operation", "remove"}, {"folders", folders}}, {}, 3600);
      problems_.worked("removing old folders");
    } catch (const RunnerRefused& refused) {
      log_warning("some old folders of {} stay: {}", account, refused.what());
    } catch (const std::exception& error) {
      problems_.failed("removing old folders", error.what());
      skipped_ += jobs.size();
      continue;
    }
    engine_.writer().write([&removed = jobs](Transaction& transaction) {
      for (const Job& job : removed) transaction.store.remove(job.activity.id);
    });
  }
}

}  // namespace besd
