#include "common/draft.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/text.h"

namespace besd {

namespace {

constexpr std::string_view draft_prefix = ".bes-";
constexpr std::string_view draft_suffix = ".part";
constexpr size_t digest_length = 24;

Path real_place(const Path& place, Draft::AtLink at_link) {
  return at_link == Draft::AtLink::follow ? with_links_followed(place) : std::filesystem::absolute(place);
}

}  // namespace

Path with_links_followed(const Path& path) {
  constexpr int most_links = 40;
  Path place = std::filesystem::weakly_canonical(std::filesystem::absolute(path));
  for (int links = 0; std::filesystem::is_symlink(place); ++links) {
    if (links == most_links) fail("{} is a loop of links", in_quotes(path.native()));
    place = std::filesystem::weakly_canonical(place.parent_path() / std::filesystem::read_symlink(place));
  }
  return place;
}

Draft::Draft(const Path& place, std::string_view writer, AtLink at_link)
    : place_(real_place(place, at_link)), path_(path_for(place, writer, at_link)) {
  if (at_link == AtLink::follow) require_replaceable();
  const std::string name = in_quotes(place.filename().native());
  struct stat replaced{};
  const bool replaces = lstat(place_.c_str(), &replaced) == 0 && S_ISREG(replaced.st_mode);

  const mode_t mode = replaces ? 0600 : 0666;
  const int opened = open(path_.c_str(), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode);
  file_ = Descriptor(checked(opened, "cannot write in the folder of", name));
  if (!replaces) return;
  // If we are not in the replaced file's group, what that group might do is given to no other group.
  const bool has_group = fchown(file_.get(), -1, replaced.st_gid) == 0;
  fchmod(file_.get(), S_IRUSR | S_IWUSR | (replaced.st_mode & (has_group ? 0777 : 0707)));
}

Draft::~Draft() {
  if (!is_kept_) unlink(path_.c_str());
}

off_t Draft::size() const { return checked(lseek(file_.get(), 0, SEEK_END), "cannot read"); }

void Draft::write_at(off_t offset, std::string_view data) const {
  checked(lseek(file_.get(), offset, SEEK_SET), "cannot write");
  write_all(file_.get(), data);
}

void Draft::truncate(off_t size) const { checked(ftruncate(file_.get(), size), "cannot write"); }

void Draft::require_replaceable() const {
  const std::string name = in_quotes(place_.filename().native());
  struct stat replaced{};
  if (lstat(place_.c_str(), &replaced) != 0 || S_ISLNK(replaced.st_mode)) return;
  if (!S_ISREG(replaced.st_mode)) fail("{} is not a regular file", name);
  // A rename would pay no heed to a file's protection.
  checked(access(place_.c_str(), W_OK), "cannot write", name);
}

void Draft::rename_into_place() {
  require_replaceable();
  checked(fsync(file_.get()), "cannot write", place_.filename().native());
  checked(rename(path_.c_str(), place_.c_str()), "cannot replace", place_.filename().native());
  is_kept_ = true;
}

void Draft::put_in_place() {
  rename_into_place();
  // A drop box may be written and not read, and then cannot be synced.
  if (access(place_.parent_path().c_str(), R_OK) == 0) sync_folder(place_.parent_path());
}

// The place's own name is not part of the draft's name, since the place's name may already be as long as a
// name can be.
Path Draft::path_for(const Path& place, std::string_view writer, AtLink at_link) {
  const Path real = real_place(place, at_link);
  const std::string digest = sha256_hex(fmt::format("{}/{}", writer, real.filename().native()));
  return real.parent_path() /
         fmt::format("{}{}{}", draft_prefix, digest.substr(0, digest_length), draft_suffix);
}

bool Draft::is_draft(const Path& file) {
  const std::string name = file.filename();
  if (name.size() != draft_prefix.size() + digest_length + draft_suffix.size()) return false;
  return name.starts_with(draft_prefix) && name.ends_with(draft_suffix);
}

}  // namespace besd
