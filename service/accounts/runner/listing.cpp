// Saying what a job's folder holds.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "service/accounts/runner/input_record.h"
#include "service/model/activity/file_entries.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// Follows the links in `name`.
std::optional<struct stat> status_of_own_file(const Path& folder, const Path& name) {
  try {
    struct stat status{};
    if (fstat(open_beneath(folder, name, O_PATH).get(), &status) == 0 && S_ISREG(status.st_mode))
      return status;
    return std::nullopt;
  } catch (const std::runtime_error&) {
    return std::nullopt;
  }
}

FileEntry entry_for(const Path& folder, const Path& name) {
  const Path file = folder / name;
  FileEntry entry{.name = name};
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return entry;
  if (S_ISLNK(status.st_mode)) {
    std::error_code gone;
    entry.target = fs::read_symlink(file, gone);
    if (entry.target.starts_with('/')) status = status_of_own_file(folder, name).value_or(status);
  }
  if (S_ISLNK(status.st_mode)) entry.kind = EntryKind::link;
  if (S_ISDIR(status.st_mode) && access(file.c_str(), R_OK) == 0) entry.kind = EntryKind::folder;
  if (S_ISREG(status.st_mode)) entry.kind = EntryKind::file;
  if (entry.kind == EntryKind::file) entry.size = status.st_size;
  if (entry.kind != EntryKind::link) entry.target.clear();
  entry.mode = status.st_mode & 0777;
  entry.modified = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  return entry;
}

// A folder comes before what it holds.
std::vector<FileEntry> entries_under(const Path& folder) {
  std::vector<FileEntry> entries;
  if (!fs::is_directory(fs::symlink_status(folder))) return entries;
  fs::recursive_directory_iterator next(folder, fs::directory_options::skip_permission_denied);
  for (; next != fs::end(next); ++next) {
    if (Draft::is_draft(*next)) {
      next.disable_recursion_pending();
    } else {
      entries.push_back(entry_for(folder, next->path().lexically_relative(folder)));
    }
  }
  return entries;
}

}  // namespace

std::string list_readable_names(const JobFolder& folder) {
  std::string names;
  for (const FileEntry& entry : entries_under(folder.files())) {
    const bool is_link_to_file =
        entry.kind == EntryKind::link && status_of_own_file(folder.files(), entry.name);
    if (entry.kind == EntryKind::file || is_link_to_file) names += entry.name + '\0';
  }
  return names;
}

std::string list_entries(const JobFolder& folder, bool with_times) {
  std::map<Path, std::string> stamps;
  for (auto& [name, stamp] : recorded_inputs(folder))
    stamps[(folder.home_of(name) / name).lexically_normal()] = std::move(stamp);
  for (const DataLink& link : folder.data())
    stamps[(folder.working_directory() / link.name).lexically_normal()] = "link " + link.path;
  std::string records;
  for (FileEntry& entry : entries_under(folder.files())) {
    const auto sent = stamps.find((folder.files() / entry.name).lexically_normal());
    entry.is_input = sent != stamps.end() && matches_stamp(sent->first, sent->second);
    if (!with_times) entry.modified.reset();
    records += entry_record(entry);
  }
  return records;
}

}  // namespace besd
