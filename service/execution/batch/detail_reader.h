// Adds to a listing what the scheduler tells only about one job at a time: which GPUs the job was given, and
// how it asked for memory. Each job or array is asked about once, and only if that can change a figure or
// advice. Lives on the tracker's thread.
#pragma once

#include <set>

#include "service/execution/batch/batch_parts.h"

namespace besd {

class DetailReader {
 public:
  explicit DetailReader(BatchParts parts) : parts_(parts) {}

  // Asks about a few of the rows, and gives how many questions that took. `answered` is called for each.
  size_t ask_about(const std::vector<ListedJob>& rows, const std::function<void()>& answered);
  // Also forgets the jobs that are no longer listed.
  void complete(std::vector<ListedJob>& rows);

 private:
  bool needs_details(const ListedJob& row) const;
  void ask_for(const std::string& id, std::map<std::string, std::string> keys,
               const std::function<void()>& answered);

  const BatchParts parts_;
  std::map<std::string, JobDetails>
      known_;  // By the rows' keys. Empty for a job that the scheduler would not show.
  std::set<std::string> asking_;
};

}  // namespace besd
