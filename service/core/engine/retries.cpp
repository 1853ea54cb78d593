// The part of Engine that runs a job again by itself. The job keeps its id and its folder, and its next
// attempt is on disk, in place of an end, before any executor hears of it.
#include "service/core/engine/engine.h"

namespace besd {

bool Engine::try_again(Transaction& transaction, const Activity& before, Activity& ended,
                       Consequences& next) {
  if (!ended.retries || ended.cancel_requested || !may_be_retried(ended.reason) || !listener_.plan_retry)
    return false;
  if (!ended.has_retries_left()) {
    ended.reason.text += "; it has no retries left";
    return false;
  }
  StoreWriter& store = transaction.store;
  Job job = store.job(before);
  const RetryPlan plan = listener_.plan_retry(ended, job.spec);
  if (!plan.changes) {
    ended.reason.text += "; it is not retried, since " + plan.remark;
    return false;
  }

  // The store counts the attempt's run as the run is given a wall time.
  Activity again = before;
  store.update(ended, before);
  store.update(again, ended);

  if (before.parent && store.description_size(before.id) == 0) {
    store.describe_element(job, encode(job.spec));
    count_description(transaction, before, +1);
  } else {
    store.replace_description(before.id, encode(job.spec));
  }
  again.requested = ended.requested;
  begin_retry(again, ended.reason.text + (plan.remark.empty() ? "" : "; " + plan.remark), clock_.wall());
  show_changes(again, *plan.changes);
  record(transaction, before, std::move(again), next);
  return true;
}

}  // namespace besd
