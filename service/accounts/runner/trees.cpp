#include "service/accounts/runner/trees.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/process.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

bool is_real_folder(const Path& path) { return fs::is_directory(fs::symlink_status(path)); }

// A folder that is there already keeps its mode, unless it is the job's own.
void move_tree(const Path& from, const Path& to, const Path& name, bool owns_folders, Strings& moved) {
  for (const Path& entry : entries_of(from / name)) {
    const Path inner = name / entry.filename();
    moved.push_back(inner);
    if (!is_real_folder(entry)) {
      fs::rename(entry, to / inner);
      continue;
    }
    const fs::perms mode = fs::status(entry).permissions();
    fs::permissions(entry, fs::perms::owner_all, fs::perm_options::add);
    const bool is_ours = fs::create_directory(to / inner) || owns_folders;
    if (is_ours) fs::permissions(to / inner, fs::perms::owner_all, fs::perm_options::add);
    move_tree(from, to, inner, owns_folders, moved);
    if (is_ours) fs::permissions(to / inner, mode);
  }
}

void allow_removal(const Path& folder) {
  std::error_code not_ours;
  fs::permissions(folder, fs::perms::owner_all, not_ours);
  for (const Path& entry : entries_of(folder)) {
    if (is_real_folder(entry)) allow_removal(entry);
  }
}

}  // namespace

DraftFolder::DraftFolder(const JobFolder& job) : job_(job), path_(path_for(job)) {
  remove_tree(path_);
  make_folder(path_);
}

DraftFolder::~DraftFolder() {
  try {
    remove_tree(path_);
  } catch (const std::runtime_error&) {
    return;  // It stays, under a name that nobody takes for an input.
  }
}

Strings DraftFolder::put_in_place() const {
  fs::permissions(path_, fs::perms::owner_all);
  // One wait for the disk, where each file's own would take minutes.
  checked(syncfs(open_file(path_, O_RDONLY | O_DIRECTORY).get()), "cannot write");
  Strings moved;
  move_tree(path_, job_.working_directory(), "", job_.works_in_own_folder(), moved);
  return moved;
}

Path DraftFolder::path_for(const JobFolder& job) {
  return Draft::path_for(job.working_directory() / ".bes-tree", job.root().native());
}

// tar lets no name or link lead out of the folder. It is given no name to look at, so it inflates nothing.
Strings unpack_archive(const JobFolder& job, int archive) {
  const DraftFolder folder(job);
  const Descriptor errors(checked(memfd_create("tar", MFD_CLOEXEC), "cannot unpack"));
  lseek(archive, 0, SEEK_SET);
  const Strings tar{"tar",         "--extract",  "--file=-", "--preserve-permissions", "--no-same-owner",
                    "--directory", folder.path()};
  int status = 0;
  waitpid(spawn_process(tar, {}, archive, errors.get(), errors.get()), &status, 0);
  lseek(errors.get(), 0, SEEK_SET);
  if (status != 0) fail("it cannot be unpacked: {}", in_quotes(trim(read_all(errors.get()))));
  return folder.put_in_place();
}

void copy_entry(const Path& from, const Path& to) {
  const fs::file_status status = fs::symlink_status(from);
  fs::create_directories(to.parent_path());
  if (fs::is_symlink(status)) return fs::copy_symlink(from, to);
  if (fs::is_directory(status)) {
    fs::create_directory(to);
    return fs::permissions(to, status.permissions() | fs::perms::owner_all);
  }
  if (!fs::is_regular_file(status))
    fail("{} is not a file, a folder or a link", in_quotes(from.filename().native()));
  open_file(to, O_WRONLY | O_CREAT | O_EXCL);
  require_room(to, static_cast<off_t>(fs::file_size(from)));
  fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  fs::last_write_time(to, fs::last_write_time(from));
}

void copy_tree(const Path& from, const Path& to, const std::function<void()>& before_each) {
  before_each();
  const bool is_new = !fs::exists(fs::symlink_status(to));
  if (is_new) copy_entry(from, to);
  if (!is_real_folder(from)) return;
  for (const Path& entry : entries_of(from)) {
    if (!Draft::is_draft(entry)) copy_tree(entry, to / entry.filename(), before_each);
  }
  if (is_new) fs::permissions(to, fs::status(from).permissions());
}

void remove_tree(const Path& folder) {
  if (is_real_folder(folder)) allow_removal(folder);
  fs::remove_all(folder);
}

}  // namespace besd
