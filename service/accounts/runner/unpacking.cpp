// Unpacking uploaded tar archives and gzip files, through libarchive.
#include <archive.h>
#include <archive_entry.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/handle.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

// No name or link may lead out of the folder.
constexpr int extraction_rules = ARCHIVE_EXTRACT_PERM | ARCHIVE_EXTRACT_TIME |
                                 ARCHIVE_EXTRACT_SECURE_SYMLINKS | ARCHIVE_EXTRACT_SECURE_NODOTDOT |
                                 ARCHIVE_EXTRACT_SECURE_NOABSOLUTEPATHS;

// As tar does, this takes "/data" for "data".
Path member_name(const char* name) { return Path(name != nullptr ? name : "").relative_path(); }

[[noreturn]] void refuse_archive(struct archive* source) {
  const char* cause = archive_error_string(source);
  fail("it cannot be unpacked: {}", in_quotes(cause != nullptr ? cause : "it is cut short"));
}

// Into the current folder. Gives the members that are folders.
std::set<Path> extract_members(int archive) {
  const Handle<struct archive, archive_read_free> reader(archive_read_new());
  const Handle<struct archive, archive_write_free> disk(archive_write_disk_new());
  // No filter is enabled, so nothing is inflated past the room that was checked.
  archive_read_support_format_tar(reader.get());
  archive_write_disk_set_options(disk.get(), extraction_rules);
  lseek(archive, 0, SEEK_SET);
  if (archive_read_open_fd(reader.get(), archive, 64 << 10) != ARCHIVE_OK) refuse_archive(reader.get());

  std::set<Path> folders;
  archive_entry* entry = nullptr;
  while (true) {
    const int result = archive_read_next_header(reader.get(), &entry);
    if (result == ARCHIVE_EOF) break;
    // A name that is not in the locale's encoding gives a warning, and keeps its bytes.
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) refuse_archive(reader.get());
    const Path name = member_name(archive_entry_pathname(entry));
    archive_entry_copy_pathname(entry, name.empty() ? "." : name.c_str());
    if (const char* target = archive_entry_hardlink(entry))
      archive_entry_copy_hardlink(entry, member_name(target).c_str());
    // The files get the account's own user and group, for which no set-ID bit was meant.
    archive_entry_set_perm(entry, archive_entry_perm(entry) & 01777);
    if (archive_entry_filetype(entry) == AE_IFDIR)
      folders.insert((name / "").lexically_normal().parent_path());
    if (archive_read_extract2(reader.get(), entry, disk.get()) != ARCHIVE_OK) refuse_archive(reader.get());
  }
  if (archive_write_close(disk.get()) != ARCHIVE_OK) refuse_archive(disk.get());
  return folders;
}

}  // namespace

Stamps unpack_archive(const JobFolder& job, int archive) {
  const DraftFolder folder(job);
  std::filesystem::current_path(folder.path());
  const std::set<Path> whole_folders = extract_members(archive);
  std::filesystem::current_path("/");
  return folder.put_in_place(whole_folders);
}

void extract_archive(int archive, const Path& folder) {
  std::filesystem::current_path(folder);
  extract_members(archive);
  std::filesystem::current_path("/");
}

std::string inflated_text(int file, size_t most_bytes) {
  const Handle<struct archive, archive_read_free> reader(archive_read_new());
  archive_read_support_filter_gzip(reader.get());
  archive_read_support_format_raw(reader.get());
  archive_read_support_format_empty(reader.get());
  lseek(file, 0, SEEK_SET);
  if (archive_read_open_fd(reader.get(), file, 64 << 10) != ARCHIVE_OK) refuse_archive(reader.get());
  archive_entry* entry = nullptr;
  const int found = archive_read_next_header(reader.get(), &entry);
  if (found == ARCHIVE_EOF) return "";
  if (found != ARCHIVE_OK) refuse_archive(reader.get());
  std::string text;
  std::array<char, 64 << 10> buffer;
  while (const la_ssize_t count = archive_read_data(reader.get(), buffer.data(), buffer.size())) {
    if (count < 0) refuse_archive(reader.get());
    text.append(buffer.data(), count);
    if (text.size() > most_bytes) fail("it has more than {}", human_bytes(static_cast<double>(most_bytes)));
  }
  return text;
}

}  // namespace besd
