#include "service/accounts/runner/content_cache.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/failure.h"
#include "service/accounts/runner/trees.h"
#include "service/model/activity/data_set.h"

namespace besd {

namespace {

constexpr time_t sealed_at = 1'000'000'000;
constexpr size_t most_cached_files = 100'000;

// The time of the last change of status, which this sets too, says when the contents were last used.
void note_use(const Path& file) {
  const std::array<timespec, 2> times{{{0, UTIME_NOW}, {0, UTIME_OMIT}}};
  utimensat(AT_FDCWD, file.c_str(), times.data(), 0);
}

// A cache leaves the last twentieth of its disk to the jobs. Negative if less than that is free.
std::int64_t spare_bytes_at(const Path& folder) {
  std::error_code unknown;
  const std::filesystem::space_info space = std::filesystem::space(folder, unknown);
  if (unknown || space.capacity == 0) return std::numeric_limits<std::int64_t>::max() / 2;
  return static_cast<std::int64_t>(space.available) - static_cast<std::int64_t>(space.capacity / 20);
}

struct CachedFile {
  std::int64_t used = 0;  // In milliseconds.
  Count size = 0;
  Path file;
};

std::vector<CachedFile> cached_files_in(const Path& folder) {
  std::vector<CachedFile> files;
  for (Path& file : entries_of(folder)) {
    struct stat status{};
    if (lstat(file.c_str(), &status) != 0) continue;
    const std::int64_t used = status.st_ctim.tv_sec * 1000 + status.st_ctim.tv_nsec / 1'000'000;
    files.push_back({used, static_cast<Count>(status.st_size), std::move(file)});
  }
  return files;
}

}  // namespace

void seal_content(const Path& file) {
  checked(chmod(file.c_str(), 0400), "cannot protect", file.native());
  FileTime{sealed_at}.give_to(file);
}

bool is_sealed_content(const Path& file, Count size) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  return static_cast<Count>(status.st_size) == size && status.st_mtim.tv_sec == sealed_at;
}

ContentCache::ContentCache(const std::string& owner_folder, Count most_bytes)
    : folder_(cache_folder(owner_folder)) {
  make_own_folder(owner_folder);
  room_ = std::min<Count>(most_bytes, std::max<std::int64_t>(0, spare_bytes_at(owner_folder)));
}

Path ContentCache::find(const std::string& digest, Count size) const {
  Path file = folder_ / digest;
  if (!is_sealed_content(file, size)) return {};
  note_use(file);
  return file;
}

bool ContentCache::reserve(Count size) {
  if (size > room_) return false;
  room_ -= size;
  return true;
}

void ContentCache::give_way() {
  room_ = 0;
  std::error_code is_in_use;
  std::filesystem::remove_all(folder_, is_in_use);
}

bool ContentCache::take_all_from(const Path& folder) const {
  bool has_taken = false;
  std::error_code has_gone;
  std::filesystem::create_directory(folder_, has_gone);
  for (const Path& file : entries_of(folder)) {
    if (!is_lower_hex(file.filename().native(), 64)) continue;
    if (rename(file.c_str(), (folder_ / file.filename()).c_str()) == 0) has_taken = true;
  }
  return has_taken;
}

Json find_cached_contents(const Json& request) {
  const Path folder = cache_folder(request.at("owner_folder").get<std::string>());
  auto digests = request.at("digests").get<Strings>();
  std::erase_if(digests,
                [&](const std::string& digest) { return !std::filesystem::exists(folder / digest); });
  return {{"found", digests}};
}

Json trim_content_cache(const Json& request) {
  const Path folder = cache_folder(request.at("owner_folder").get<std::string>());
  std::vector<CachedFile> files = cached_files_in(folder);
  std::ranges::sort(files, std::greater(), &CachedFile::used);
  std::int64_t disk_allows = spare_bytes_at(folder);
  for (const CachedFile& cached : files) disk_allows += static_cast<std::int64_t>(cached.size);
  const Count most_bytes =
      std::min<Count>(request.at("most_bytes").get<Count>(), std::max<std::int64_t>(0, disk_allows));
  const auto used_since = request.at("used_since").get<std::int64_t>();

  Count bytes = 0;
  size_t count = 0;
  for (const CachedFile& cached : files) {
    if (cached.used < used_since || bytes + cached.size > most_bytes || count == most_cached_files) {
      remove_tree(cached.file);
    } else {
      bytes += cached.size;
      ++count;
    }
  }
  return {{"bytes", bytes}};
}

}  // namespace besd
