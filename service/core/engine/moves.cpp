// The part of Engine that hands a job over between services. The job's new copy cannot start until it is
// confirmed, and its client confirms it only once the old copy has been withdrawn.
#include "service/core/engine/engine.h"

namespace besd {

Activity Engine::withdraw(ActivityId id, const Withdrawal& withdrawal,
                          const std::function<void(const Activity&)>& permit) {
  Answer<Activity> answer;
  writer_.write_and_wait([&](Transaction& transaction) {
    answer = answer_of([&] {
      Activity before = find_activity(transaction.store, id);
      // The first withdrawal names the one place that the job may go to.
      if (before.withdrawn) return before;
      permit(before);
      Activity after = before;
      besd::withdraw(after, withdrawal, clock_.wall());
      Consequences next;
      record(transaction, before, std::move(after), next);
      apply_all(transaction, next);
      return find_activity(transaction.store, id);
    });
  });
  return value_of(std::move(answer));
}

Activity Engine::confirm(ActivityId id) {
  Activity confirmed;
  writer_.write_and_wait([&](Transaction& transaction) {
    StoreWriter& store = transaction.store;
    const Activity before = find_activity(store, id);
    confirmed = before;
    if (!before.unconfirmed || before.has_ended()) return;
    confirmed.unconfirmed = false;
    confirmed.reason = {reason::waiting, waiting_for_uploads};
    if (store.files_to_come(store.job(before)).empty()) apply(confirmed, {Event::awaited, clock_.wall()});
    Consequences next;
    record(transaction, before, std::move(confirmed), next);
    apply_all(transaction, next);
    confirmed = find_activity(store, id);
  });
  return confirmed;
}

}  // namespace besd
