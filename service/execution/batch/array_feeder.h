// Gives the scheduler an array's elements as subarrays, within the array's limit. Only the submit is shared.
// From then on the tracker follows each element like any other job, and each element claims its own folder.
#pragma once

#include "service/execution/batch/batch_parts.h"
#include "service/execution/batch/submit_queue.h"
#include "service/execution/batch/tracked_job.h"

namespace besd {

// The feeder lives on the tracker's thread, and works on the tracker's jobs and queue.
class ArrayFeeder {
 public:
  ArrayFeeder(BatchParts parts, TrackedJobs& jobs, SubmitQueue& submits)
      : parts_(parts), jobs_(jobs), submits_(submits) {}

  // For a submit. False if the job must wait for other elements of its array.
  bool take_room(const TrackedJob& tracked);
  // The elements that go together with this job. Empty if the job must go by itself.
  Subarray subarray_from(const TrackedJob& first);
  // A subarray is taken whole or not at all, so a subarray that is larger than a submit limit would wait for
  // ever.
  void resize_subarrays(ActivityId array, size_t tried, const CommandResult& result);
  // After a listing. An element that the owner has released stays held in the scheduler until there is room.
  std::vector<const TrackedJob*> elements_to_release();
  // After a listing. Puts back in the queue the elements whose arrays have room again.
  void reopen();

 private:
  std::vector<TrackedJob*> elements_of(ActivityId array);
  bool goes_singly(const Job& element) const;
  Count room_in_array(const Job& element);
  static void release_within_limit(const std::vector<TrackedJob*>& elements,
                                   std::vector<const TrackedJob*>& released);

  const BatchParts parts_;
  TrackedJobs& jobs_;
  SubmitQueue& submits_;
  std::map<ActivityId, size_t> subarray_sizes_;  // Of arrays whose subarrays have been too large for a limit.
  // The submits that each array's limit allows until the next listing.
  std::map<ActivityId, Count> room_in_arrays_;
  std::set<ActivityId>
      closed_arrays_;  // Arrays whose unsubmitted elements wait until the array's limit has room.
};

}  // namespace besd
