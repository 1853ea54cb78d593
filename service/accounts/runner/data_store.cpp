#include "service/accounts/runner/data_store.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/trees.h"
#include "service/model/activity/data_set.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

std::optional<Manifest> index_of_set(const Path& set) {
  try {
    return parse_manifest(read_file(set / "index"));
  } catch (const std::runtime_error& error) {
    if (is_transient(error)) throw;
    return std::nullopt;
  }
}

// The modes keep out accidents, but not root, nor an owner who changes them.
bool is_as_stored(const Path& file, const ManifestEntry& entry) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return false;
  if (entry.kind == EntryKind::link) return S_ISLNK(status.st_mode) && fs::read_symlink(file) == entry.target;
  if (entry.kind == EntryKind::folder && !S_ISDIR(status.st_mode)) return false;
  if (entry.kind == EntryKind::file && static_cast<Count>(status.st_size) != entry.size) return false;
  const bool is_read_only = (status.st_mode & 0222) == 0;
  return is_read_only && FileTime{status.st_mtim.tv_sec, status.st_mtim.tv_nsec} == entry.modified;
}

void protect_folders(const Path& tree) {
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(tree)) {
    if (!entry.is_symlink() && entry.is_directory())
      checked(chmod(entry.path().c_str(), 0555), "cannot protect data");
  }
  checked(chmod(tree.c_str(), 0555), "cannot protect data");
}

// A set that is being replaced or removed goes aside first, so that no job sees a part of it.
void remove_set(const Path& set) {
  const Path aside = set.native() + ".old";
  remove_tree(aside);
  if (is_name_taken(set)) fs::rename(set, aside);
  remove_tree(aside);
}

}  // namespace

DataStore::DataStore(const std::string& owner_folder) : folder_(data_folder(owner_folder)) {}

std::optional<Manifest> DataStore::index_if_intact(const std::string& id) const {
  std::optional<Manifest> index = index_of_set(folder_ / id);
  if (!index) return std::nullopt;
  const Path tree = folder_ / id / "files";
  const auto is_intact = [&](const ManifestEntry& entry) { return is_as_stored(tree / entry.name, entry); };
  if (!std::ranges::all_of(*index, is_intact)) return std::nullopt;
  return index;
}

Path DataStore::find(const std::string& digest) {
  if (!by_digest_) {
    by_digest_.emplace();
    for (const Path& set : entries_of(folder_)) {
      for (const ManifestEntry& entry : index_of_set(set).value_or(Manifest()))
        by_digest_->emplace(entry.digest, Stored{set / "files" / entry.name, entry});
    }
  }
  for (auto [next, end] = by_digest_->equal_range(digest); next != end; ++next) {
    if (is_as_stored(next->second.file, next->second.entry)) return next->second.file;
  }
  return {};
}

void DataStore::install(const std::string& id, const Path& draft, Manifest entries) const {
  protect_folders(draft / "files");
  for (ManifestEntry& entry : entries) entry.modified = FileTime::of(draft / "files" / entry.name);
  const Descriptor index = open_file(draft / "index", O_WRONLY | O_CREAT | O_TRUNC, 0400);
  write_all(index.get(), manifest_text(entries));
  checked(syncfs(index.get()), "cannot write");

  make_folder(folder_);
  // Another job may be bringing the same set.
  const Descriptor turn = open_file(folder_, O_RDONLY | O_DIRECTORY);
  flock(turn.get(), LOCK_EX);
  if (index_if_intact(id)) return remove_tree(draft);
  remove_set(folder_ / id);
  fs::rename(draft, folder_ / id);
  sync_folder(folder_);
}

Json remove_stored_data(const Json& request) {
  const Path owner_folder = request.at("owner_folder").get<std::string>();
  require_folder_of_all_jobs(owner_folder.parent_path());
  remove_set(Path(data_folder(owner_folder)) / request.at("id").get<std::string>());
  return Json::object();
}

}  // namespace besd
