// Deleting the files of ended jobs, because their owner asks. The store says first that the files are going,
// so that no job is ever given a part of the files.
#include "service/accounts/runner_client/runner_client.h"
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

struct Removal {
  Activity activity;
  std::string folder;
};

void require_unneeded(const StoreReader& store, const Activity& activity) {
  const auto waiting = store.job_awaiting_files_of(activity);
  if (!waiting) return;
  const std::string why = fmt::format("job {} has yet to copy the files of job {}; wait for it, or cancel it",
                                      *waiting, activity.id);
  throw Refusal::about(activity, Refusal::wrong_state, why);
}

class FileRemover {
 public:
  FileRemover(const ServiceParts& parts, const Caller& caller, bool is_dry_run)
      : parts_(parts), caller_(caller), is_dry_run_(is_dry_run) {}

  Answers<Count> remove(const std::vector<ActivityId>& ids) {
    authorize(caller_, Action::remove_files);
    std::map<std::string, std::vector<Removal>> by_account;
    for (const auto store = parts_.store.read(); const ActivityId id : std::set(ids.begin(), ids.end())) {
      const Answer<Removal> removal = answer_of([&] { return permitted_removal(*store, id); });
      if (removal) {
        by_account[removal->activity.account].push_back(*removal);
      } else {
        refuse_one(id, removal.error());
      }
    }
    for (auto& [account, removals] : by_account) remove_as(account, std::move(removals));

    Answers<Count> in_order;
    for (const ActivityId id : ids) in_order.push_back(answers_.at(id));
    return in_order;
  }

 private:
  void refuse_one(ActivityId id, const Refusal& refusal) {
    answers_.insert_or_assign(id, tl::unexpected(refusal));
  }

  Removal permitted_removal(const StoreReader& store, ActivityId id) const {
    const Activity activity = parts_.permitted(caller_, Action::remove_files, store, id);
    const std::string folder = store.folder_of(activity);
    if (folder.empty())
      refuse(Refusal::invalid, Refusal::conflict,
             "job {} was submitted straight to the scheduler, so the service does not know its files; use "
             "them where the job wrote them",
             id);
    if (!activity.has_ended())
      throw Refusal::about(activity, Refusal::wrong_state,
                           fmt::format("job {} has not ended; wait for it, or cancel it", id));
    require_unneeded(store, activity);
    return {activity, folder};
  }

  // Leaves out any job whose files another job has just asked for.
  void begin(std::vector<Removal>& removals) {
    parts_.writer.write_and_wait([&](Transaction& transaction) {
      std::erase_if(removals, [&](const Removal& removal) {
        try {
          require_unneeded(transaction.store, removal.activity);
        } catch (const Refusal& refusal) {
          refuse_one(removal.activity.id, refusal);
          return true;
        }
        transaction.store.note_files_gone(removal.activity, files::removing);
        return false;
      });
    });
  }

  // For each folder, its "bytes" or an "error".
  Json ask_runner(const char* operation, const std::string& account,
                  const std::vector<Removal>& removals) const {
    Strings folders;
    for (const Removal& removal : removals) folders.push_back(removal.folder);
    try {
      return parts_.runner.call(account, {{"operation", operation}, {"folders", folders}}, {}, 1h)
          .at("folders");
    } catch (const std::runtime_error& error) {
      return Json(removals.size(), {{"error", error.what()}});
    }
  }

  // Answers for the removals that failed, and leaves them out.
  void work_on(const char* operation, const std::string& account, std::vector<Removal>& removals) {
    const Json results = ask_runner(operation, account, removals);
    std::vector<Removal> done;
    for (size_t i = 0; i < removals.size(); ++i) {
      const ActivityId id = removals[i].activity.id;
      if (results.at(i).contains("error")) {
        const std::string cause = clean_text(results[i].value("error", ""));
        refuse_one(
            id, {Refusal::unavailable, fmt::format("the files of job {} cannot be removed: {}", id, cause)});
      } else {
        answers_.emplace(id, results[i].value("bytes", Count{0}));
        done.push_back(removals[i]);
      }
    }
    removals = std::move(done);
  }

  // Measuring comes first, so that files which cannot be reached are not called gone.
  void remove_as(const std::string& account, std::vector<Removal> removals) {
    work_on("measure", account, removals);
    if (is_dry_run_ || removals.empty()) return;
    begin(removals);
    work_on("clear", account, removals);
    parts_.writer.write_and_wait([&](Transaction& transaction) {
      for (const Removal& removal : removals)
        transaction.store.note_files_gone(removal.activity, files::removed);
    });
    for (const Removal& removal : removals)
      audit(caller_, fmt::format("remove the files of activity {}", removal.activity.id));
  }

  const ServiceParts& parts_;
  const Caller& caller_;
  const bool is_dry_run_;
  std::map<ActivityId, Answer<Count>> answers_;
};

}  // namespace

void Service::remove_files(const Caller& caller, std::vector<ActivityId> ids, bool is_dry_run,
                           Reply<Answers<Count>> reply) const {
  auto remove = [&parts = parts_, caller, ids = std::move(ids), is_dry_run] {
    parts.authorize_change(caller, Action::remove_files);
    return FileRemover(parts, caller, is_dry_run).remove(ids);
  };
  answer_on<Answers<Count>>(parts_.pools.files, caller, std::move(remove), std::move(reply));
}

}  // namespace besd
