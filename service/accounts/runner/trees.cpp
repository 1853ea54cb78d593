#include "service/accounts/runner/trees.h"

#include <climits>

#include <fcntl.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/file_state.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

bool is_real_folder(const Path& path) { return fs::is_directory(fs::symlink_status(path)); }

bool is_same_entry(const Path& gathered, const Path& place) {
  if (!fs::is_symlink(gathered)) return have_same_contents(gathered, place);
  return fs::is_symlink(place) && fs::read_symlink(place) == fs::read_symlink(gathered);
}

// Moves a tree into a folder. The move replaces nothing, and writes through no link.
class TreeMover {
 public:
  TreeMover(Path from, const JobFolder& job, const std::set<Path>& whole_folders)
      : from_(std::move(from)), to_(job.working_directory()), job_(job), whole_folders_(whole_folders) {}

  // Nothing moves unless all can.
  Stamps move() {
    survey("", {});
    move_entries("");
    return stamps_;
  }

 private:
  // `link` is the first link on the way to the folder, or empty.
  void survey(const Path& folder, const Path& link) {
    for (const Path& entry : all_entries_of(from_ / folder)) {
      const Path name = folder / entry.filename();
      const Path place = to_ / name;
      stamps_[name] = whole_folders_.contains(name) ? whole_folder_stamp : stamp_as_sent(job_, name, entry);
      if (!is_name_taken(place)) {
        if (!link.empty()) refuse_writing_through(link);
        if (is_real_folder(entry)) survey(name, {});
      } else if (is_real_folder(entry) && fs::is_directory(place)) {
        const bool is_link = fs::is_symlink(place);
        survey(name, link.empty() && is_link ? name : link);
        if (is_link) already_there_.insert(name);
      } else {
        if (!is_same_entry(entry, place)) refuse_to_replace(job_, name);
        already_there_.insert(name);
      }
    }
  }

  void move_entries(const Path& folder) const {
    for (const Path& entry : all_entries_of(from_ / folder)) {
      const Path name = folder / entry.filename();
      if (already_there_.contains(name)) continue;
      if (is_real_folder(entry)) {
        move_folder(name);
      } else if (!is_name_taken(to_ / name)) {
        fs::rename(entry, to_ / name);
      } else if (!is_same_entry(entry, to_ / name)) {
        refuse_to_replace(job_, name);
      }
    }
  }

  // A folder that was there before the job keeps its mode. A folder that an earlier upload of this job made
  // gets the mode that is sent now.
  void move_folder(const Path& name) const {
    const Path folder = from_ / name;
    const Path place = to_ / name;
    if (fs::is_symlink(place)) refuse_writing_through(name);
    const fs::perms mode = fs::status(folder).permissions();
    const FileTime modified = FileTime::of(folder).value();
    fs::permissions(folder, fs::perms::owner_all, fs::perm_options::add);
    const bool is_new = fs::create_directory(place);
    if (is_new) note_made_folder(job_, name);
    const bool is_sent_late = whole_folders_.contains(name) && fs::exists(job_.made_folder_mark(name));
    const bool is_ours = is_new || is_sent_late || job_.works_in_own_folder();
    if (is_ours) fs::permissions(place, fs::perms::owner_all, fs::perm_options::add);
    move_entries(name);
    if (!is_ours) return;
    fs::permissions(place, mode);
    modified.give_to(place);
  }

  const Path from_;
  const Path to_;
  const JobFolder& job_;
  const std::set<Path>& whole_folders_;
  Stamps stamps_;
  std::set<Path> already_there_;
};

}  // namespace

ShortPath::ShortPath(Path folder) : path_(std::move(folder)) {
  if (path_.native().size() < PATH_MAX - 2 * NAME_MAX) return;
  open_ = open_file(path_, O_PATH | O_DIRECTORY | O_NOFOLLOW);
  path_ = fmt::format("/proc/self/fd/{}", open_.get());
}

DraftFolder::DraftFolder(const JobFolder& job) : job_(job), path_(path_for(job)) {
  remove_tree(path_);
  make_folder(path_);
}

DraftFolder::~DraftFolder() {
  try {
    remove_tree(path_);
  } catch (const std::runtime_error&) {
    return;  // The folder stays, under a name that nobody takes for an input.
  }
}

Stamps DraftFolder::put_in_place(const std::set<Path>& whole_folders) const {
  fs::permissions(path_, fs::perms::owner_all);
  // One wait for the disk, where a wait for each file would take minutes.
  checked(syncfs(open_file(path_, O_RDONLY | O_DIRECTORY).get()), "cannot write");
  return TreeMover(path_, job_, whole_folders).move();
}

Path DraftFolder::path_for(const JobFolder& job) {
  return Draft::path_for(job.working_directory() / ".bes-tree", job.root().native());
}

void copy_entry(const Path& from, const Path& to) {
  const fs::file_status status = fs::symlink_status(from);
  fs::create_directories(to.parent_path());
  if (fs::is_symlink(status)) {
    fs::copy_symlink(from, to);
    return FileTime::of(from).value().give_to(to);
  }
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

void copy_mode_and_time(const Path& from, const Path& to) {
  fs::permissions(to, fs::status(from).permissions());
  fs::last_write_time(to, fs::last_write_time(from));
}

void copy_tree(const Path& from, const Path& to) {
  const bool is_new = !is_name_taken(to);
  if (is_new) copy_entry(from, to);
  if (!is_real_folder(from) || !is_real_folder(to)) return;
  for (const Path& entry : all_entries_of(from)) {
    if (!Draft::is_draft(entry)) copy_tree(entry, to / entry.filename());
  }
  if (is_new) copy_mode_and_time(from, to);
}

void remove_copy(const Path& from, const Path& to) {
  if (!is_real_folder(from) || !is_real_folder(to)) return;
  fs::permissions(to, fs::perms::owner_all, fs::perm_options::add);
  for (const Path& entry : all_entries_of(from)) {
    const Path copy = to / entry.filename();
    remove_copy(entry, copy);
    if (!is_real_folder(copy) || fs::is_empty(copy)) fs::remove(copy);
  }
}

// remove_all() fails if an entry vanishes, and another runner may be deleting in the same folder.
void remove_tree(const Path& folder) {
  if (is_real_folder(folder)) {
    std::error_code not_ours;
    fs::permissions(folder, fs::perms::owner_all, not_ours);
    const ShortPath short_path(folder);
    std::ranges::for_each(entries_of(short_path.get()), remove_tree);
  }
  fs::remove(folder);
}

}  // namespace besd
