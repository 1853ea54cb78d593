// What a listing and a job's folder say together. These functions are pure.
//
// A job that has not run is ended only once we have closed the job's folder, by making the claim ourselves.
// So a copy that turns up later can do nothing.
#pragma once

#include "service/execution/batch/dispatcher.h"
#include "service/execution/batch/tracked_job.h"

namespace besd {

struct Conclusion {
  enum Kind { follow, submit, look_again, wait_for_files, end };

  Kind kind = look_again;
  Event event;  // To follow: the copy's event. To end: the job's end.
  bool folder_claimed = false;
  bool follows_claimer = false;
  int restarts = 0;          // To follow: the copy's count of restarts.
  std::string copy_to_seek;  // To look again: the id of the copy that claimed, if we did not know that id.
  bool leaves_copy = false;  // To end: a copy is still in the queue.
};

// For a job that the scheduler no longer lists, and that left no result.
Ending ending_of_vanished(const TrackedJob& tracked, const std::string& scheduler);

// How the job ends if no copy has claimed the job's folder. Nothing if the job may still run. `dropped` says
// that the job vanished sooner than the scheduler forgets an ended job, as in a crash of the scheduler.
std::optional<Ending> closing_for(const TrackedJob& tracked, const std::vector<ListedJob>& copies,
                                  bool dropped, const std::string& scheduler);

// What to ask of the folder of a job that is being inspected.
FolderCheck check_for(const TrackedJob& tracked);

Conclusion conclude(const TrackedJob& tracked, const FolderReport& folder, Time now,
                    const BatchDriver& driver);

}  // namespace besd
