// Everything that changes an activity. Commit, then act, and acknowledge nothing uncommitted.
//
// The engine keeps no state and has no thread. Any thread may call it; the work, the orders to executors
// and the replies all happen on the writer's thread.
#pragma once

#include "service/core/engine/executor.h"
#include "service/core/engine/writer.h"

namespace besd {

// Told of what has been committed. Neither may block.
struct EngineListener {
  std::function<void(std::int64_t change)> changed;
  std::function<void(std::shared_ptr<const Job> job, Phase last_phase)> ended;
};

struct Submitted {
  ActivityId id = 0;
  bool is_new = true;  // False if the submit key gave an earlier activity.
};

class Engine : public EventSink {
 public:
  Engine(Writer& writer, Backend& backend, Executor& stager, const Clock& clock, EngineListener listener);

  // Hands each unfinished activity to its executor again. Call it before the writer starts.
  void recover(const StoreReader& store);

  // The job has been validated and admitted.
  void submit(Job job, SubmittedForm form, Count most_unfinished, Reply<Submitted> reply);
  // `permit` throws a Refusal for an activity that must be left alone. An answer is the activity as it was.
  void cancel(std::vector<ActivityId> ids, std::function<void(const Activity&)> permit,
              Reply<Answers<Activity>> reply);
  // This one holds the thread until the arrival is on disk.
  void note_arrival(const Job& job, const std::string& file);

  void report(ActivityId id, Event event) override;
  void discover(Activity activity, Event event, std::string token) override;

 private:
  void assign_backend(Activity& activity) const;
  Executor* executor_of(const Activity& activity) const;
  void cancel_one(Transaction& transaction, const Activity& activity);
  void apply_event(Transaction& transaction, const Activity& before, const Event& event);
  void hand_over_after_commit(Transaction& transaction, Job job);
  void hand_over(const std::shared_ptr<const Job>& job) const;

  Writer& writer_;
  Backend& backend_;
  Executor& stager_;
  const Clock& clock_;
  const EngineListener listener_;
  const std::string backend_name_;
};

// Throws a Refusal if there is no such activity.
Activity find_activity(const StoreReader& store, ActivityId id);
// The activity that the form's submit key was used for, if any. Throws a Refusal if that was another job.
std::optional<ActivityId> earlier_submission(const StoreReader& store, const Owner& owner,
                                             const SubmittedForm& form);

}  // namespace besd
