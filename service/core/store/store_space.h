// Disk space that only the store can use, so that cancels and the ends of jobs are recorded on a full disk,
// and besd can start there. The write-ahead log has blocks set aside beyond its end. When those blocks run
// out, the file "reserve" gives up a slice of itself. Any thread may use a StoreSpace.
#pragma once

#include <mutex>

#include "common/files.h"

namespace besd {

// Past this size, readers are made to let go of the log, and SQLite cuts the log back.
constexpr std::int64_t longest_log = 16 << 20;

class StoreSpace {
 public:
  // Construct this before the store is opened. On a full disk the constructor frees enough space to open the
  // store.
  explicit StoreSpace(const Path& store_file);

  // Sets aside what is missing, if there is room.
  void refill();
  // False unless the disk is full, and there was a slice left to give.
  bool draw();
  // While space is short, the store takes no new jobs.
  bool is_short() const;
  std::int64_t log_size() const;

 private:
  std::int64_t reserved() const;
  void set_aside_for_log(std::int64_t size) const;

  const Path folder_;
  const Path log_;
  const Path reserve_;
  const std::int64_t whole_size_;
  const std::int64_t slice_;

  mutable std::mutex mutex_;  // Guards is_drawn_on_, and the size of the reserve.
  bool is_drawn_on_ = false;
};

}  // namespace besd
