#include "service/accounts/runner/content_gatherer.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

// Well within the time for which a proxy waits for an answer.
constexpr Duration copying_allowed_for = 20s;
// For a smaller input, reading the indexes of all the owner's data may cost more than sending it.
constexpr Count sought_among_data_from = 1 << 20;

bool has_size(const Path& file, Count size) {
  std::error_code missing;
  return std::filesystem::file_size(file, missing) == size;
}

bool is_program(const Path& file) { return access(file.c_str(), X_OK) == 0; }

}  // namespace

ContentGatherer::ContentGatherer(const JobFolder& job, ContentCache& cache, DataStore& data)
    : uploads_(job.contents()), cache_(cache), data_(data), deadline_(steady_now() + copying_allowed_for) {}

Path ContentGatherer::place_for(const Path& folder, const ManifestEntry& entry) {
  return folder / sha256_hex(entry.identity() + entry.name);
}

void ContentGatherer::expect(const Manifest& entries) {
  for (const ManifestEntry& entry : entries) ++uses_left_[entry.digest];
}

void ContentGatherer::gather(const Manifest& entries, const Path& folder, Purpose purpose) {
  std::filesystem::create_directories(folder);
  for (const ManifestEntry& entry : entries) {
    if (entry.kind != EntryKind::file || is_out_of_time_) continue;
    --uses_left_[entry.digest];
    const Path place = place_for(folder, entry);
    try {
      if (!has_size(place, entry.size)) gather_one(entry, place, purpose);
    } catch (const std::runtime_error& error) {
      if (is_transient(error)) throw;
      fail("cannot store {}: {}", in_quotes(entry.name), error.what());
    }
  }
}

void ContentGatherer::gather_one(const ManifestEntry& entry, const Path& place, Purpose purpose) {
  if (entry.size == 0) {
    open_file(place, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    return;
  }
  if (is_sealed_content(uploads_ / entry.digest, entry.size)) return take_uploaded(entry, place, purpose);
  if (std::filesystem::exists(uploads_ / entry.digest))
    fail("the contents that were sent for it do not have the size that the manifest says");

  Path source = purpose == Purpose::input ? cache_.find(entry.digest, entry.size) : data_.find(entry.digest);
  const bool can_be_shared =
      purpose == Purpose::data && has_size(source, entry.size) && is_program(source) == entry.is_executable();
  if (can_be_shared && link(source.c_str(), place.c_str()) == 0) return;
  if (source.empty() && purpose == Purpose::data) source = cache_.find(entry.digest, entry.size);
  if (source.empty() && entry.size >= sought_among_data_from) source = data_.find(entry.digest);
  if (!has_size(source, entry.size) || !copy(source, place, entry.size)) missing_.insert(entry.digest);
}

// The upload itself is the job's copy, unless the cache or a further entry wants it too.
void ContentGatherer::take_uploaded(const ManifestEntry& entry, const Path& place, Purpose purpose) {
  const Path upload = uploads_ / entry.digest;
  const auto take_itself = [&] {
    if (uses_left_[entry.digest] > 0 || rename(upload.c_str(), place.c_str()) != 0) return false;
    checked(chmod(place.c_str(), 0644), "cannot write");
    FileTime{current_time().time_since_epoch() / 1s}.give_to(place);
    return true;
  };
  const bool is_for_cache = purpose == Purpose::input && cache_.reserve(entry.size);
  if (!is_for_cache && take_itself()) return;
  try {
    copy(upload, place, entry.size);
  } catch (const std::runtime_error& error) {
    if (is_transient(error)) throw;
    cache_.give_way();
    if (!take_itself()) copy(upload, place, entry.size);
  }
}

// Goes on from where an earlier request stopped.
bool ContentGatherer::copy(const Path& source, const Path& place, Count size) {
  constexpr Count piece = 16 << 20;
  const Descriptor from(open(source.c_str(), O_RDONLY | O_CLOEXEC));
  if (!from) return false;
  const Descriptor to = open_file(place, O_WRONLY | O_CREAT, 0666);
  // Where the file system can do this, the two files share their blocks until one is written.
  const bool is_cloned = ioctl(to.get(), FICLONE, from.get()) == 0;
  off_t offset = lseek(to.get(), 0, SEEK_END);
  while (!is_cloned && static_cast<Count>(offset) < size && !is_out_of_time_) {
    const off_t start = offset;
    const auto count = static_cast<off_t>(std::min(piece, size - offset));
    require_room(place, count);
    if (checked(sendfile(to.get(), from.get(), &offset, count), "cannot copy") == 0) return false;
    // So that little is left to wait for when all is there.
    if (count > 64 << 10) sync_file_range(to.get(), start, count, SYNC_FILE_RANGE_WRITE);
    is_out_of_time_ = steady_now() > deadline_;
  }
  return true;
}

}  // namespace besd
