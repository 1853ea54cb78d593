// What it takes to read or write one of a job's files. A job may name thousands, and each request is about
// one, so this is made once from its description and then kept for a while.
#pragma once

#include <mutex>
#include <set>

#include "service/core/store/store.h"

namespace besd {

struct FileTerms {
  Job job;  // Its description says only where its files are. Its activity may be out of date.
  std::set<std::string> awaited;
  std::set<std::string> archives;
  bool has_inputs = false;  // It was sent with some, or took those of another.
};

// Any thread may use it.
class FileTermsCache {
 public:
  std::shared_ptr<const FileTerms> of(const StoreReader& store, const Activity& activity) const;

 private:
  mutable std::mutex mutex_;  // Guards all below.
  mutable std::map<ActivityId, std::shared_ptr<const FileTerms>> kept_;
  mutable size_t bytes_ = 0;
};

}  // namespace besd
