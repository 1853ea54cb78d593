#include "service/core/store/store_space.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/disk.h"
#include "common/log.h"

namespace besd {

namespace {

// With less free space than this, a job could not even make its folder and its journal.
constexpr std::int64_t least_free = 128 << 10;

std::int64_t size_of(const Path& file) {
  struct stat status{};
  return stat(file.c_str(), &status) == 0 ? status.st_size : 0;
}

}  // namespace

StoreSpace::StoreSpace(const Path& store_file)
    : folder_(std::filesystem::absolute(store_file).parent_path()),
      log_(store_file.string() + "-wal"),
      reserve_(folder_ / "reserve"),
      whole_size_(DiskSpace::of(folder_).margin),
      slice_(whole_size_ / 4) {
  draw();
}

void StoreSpace::refill() {
  const std::lock_guard lock(mutex_);
  const std::int64_t missing = whole_size_ - reserved();
  if (DiskSpace::of(folder_).free < missing + slice_) return;
  if (missing > 0) {
    const Descriptor file(open(reserve_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (posix_fallocate(file.get(), 0, whole_size_) != 0) return;
  }
  set_aside_for_log(std::min(longest_log, slice_));
  if (is_drawn_on_) log_info("the store's disk has room again");
  is_drawn_on_ = false;
}

bool StoreSpace::draw() {
  const std::lock_guard lock(mutex_);
  const std::int64_t held = reserved();
  if (held == 0 || DiskSpace::of(folder_).free >= std::max(least_free, slice_ / 4)) return false;
  if (truncate(reserve_.c_str(), std::max<std::int64_t>(0, held - slice_)) != 0) return false;
  // At once, before a job that is still writing takes the freed space.
  set_aside_for_log(log_size() + slice_ / 2);
  if (!is_drawn_on_)
    log_warning("the store's disk is full; its reserve is kept for cancels and for the ends of jobs");
  is_drawn_on_ = true;
  return true;
}

bool StoreSpace::is_short() const {
  const std::lock_guard lock(mutex_);
  return is_drawn_on_ || DiskSpace::of(folder_).free < least_free;
}

std::int64_t StoreSpace::log_size() const { return size_of(log_); }

std::int64_t StoreSpace::reserved() const { return size_of(reserve_); }

// Closing a file drops the process's locks on the file, but SQLite keeps no lock on the log.
void StoreSpace::set_aside_for_log(std::int64_t size) const {
  const Descriptor log(open(log_.c_str(), O_WRONLY | O_CLOEXEC));
  if (log) fallocate(log.get(), FALLOC_FL_KEEP_SIZE, 0, size);
}

}  // namespace besd
