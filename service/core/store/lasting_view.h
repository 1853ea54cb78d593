// The store as one transaction saw it, for a reply that is made only as fast as its client reads. An open
// transaction keeps the write-ahead log from being reused, so the transaction is taken away if the log grows
// long or if too many views are open. From then on the view shows the present.
#pragma once

#include "service/core/store/store.h"

namespace besd {

class LastingView {
 public:
  LastingView(const Store& store, std::shared_ptr<const StoreReader> reader)
      : store_(store), reader_(std::move(reader)) {}

  std::vector<Activity> activities(std::span<const ActivityId> ids, Columns columns) const {
    const std::lock_guard lock(mutex_);
    return (reader_ ? reader_ : store_.read())->activities(ids, columns);
  }

  void let_go() {
    const std::lock_guard lock(mutex_);
    reader_ = nullptr;
  }

 private:
  const Store& store_;
  mutable std::mutex mutex_;  // Guards reader_, and each use of it.
  std::shared_ptr<const StoreReader> reader_;
};

}  // namespace besd
