// When a job ended, by the clock of its own folder's file system. That time tells the files that the job
// wrote from the files that were written later.
#pragma once

#include <sys/stat.h>

#include "common/files.h"

namespace besd {

class NotedEnd {
 public:
  // An array ends with its last element.
  explicit NotedEnd(const Path& job_folder);

  // A job that was killed may have noted no end.
  bool is_known() const { return last_write_.has_value(); }
  // False if the end is not known.
  bool lies_before(const struct stat& file) const;
  // Whether this very file, not just its name, is known to have existed when the job ended. Some file systems
  // cannot tell.
  bool found_in_place(const Path& file) const;
  // For a further job that is part of the same work.
  void add(const Path& job_folder);

 private:
  std::optional<std::chrono::nanoseconds>
      last_write_;  // The latest moment at which the job may have written.
  std::optional<std::chrono::nanoseconds> noted_;
  dev_t device_ = 0;
};

// Of two machines, or of two file systems.
constexpr std::chrono::seconds clocks_may_differ_by{60};

std::chrono::nanoseconds modification_time(const struct stat& file);

struct Birth {
  std::chrono::nanoseconds at;
  std::pair<unsigned, unsigned> device;
};

// A link is not followed. Nothing if the file system records no birth times.
std::optional<Birth> birth_of(const Path& file);

}  // namespace besd
