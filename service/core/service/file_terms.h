// What it takes to read or write one of a job's files. A job may name thousands of files, and each request is
// about one file, so the terms are made once from the job's description and then kept for a while.
#pragma once

#include <mutex>
#include <set>

#include "service/core/store/store.h"

namespace besd {

struct FileTerms {
  Job job;  // The description says only where the job's files are. The activity may be out of date.
  std::set<std::string> awaited;
  std::set<std::string> archives;
  bool has_inputs = false;  // The job was sent with inputs, or took another job's inputs.
};

// Any thread may use a FileTermsCache.
class FileTermsCache {
 public:
  std::shared_ptr<const FileTerms> of(const StoreReader& store, const Activity& activity) const;

 private:
  mutable std::mutex mutex_;  // Guards all below.
  mutable std::map<ActivityId, std::shared_ptr<const FileTerms>> kept_;
  mutable size_t bytes_ = 0;
};

}  // namespace besd
