#include "client/packing.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

void pack_archive(int archive, const Path& base, const Strings& members, bool follows_links) {
  const Handle<struct archive, archive_write_free> writer(archive_write_new());
  const auto check = [&](la_ssize_t result) {
    if (result < ARCHIVE_WARN) fail("the inputs cannot be packed: {}", archive_error_string(writer.get()));
  };
  // Only this format keeps the fractions of a second. Names go as bytes, whatever the locale.
  check(archive_write_set_format_pax(writer.get()));
  check(archive_write_set_options(writer.get(), "hdrcharset=BINARY"));
  check(archive_write_open_fd(writer.get(), archive));
  std::array<char, 64 << 10> buffer;
  for (const std::string& member : members) {
    throw_if_interrupted();
    const Path file = base / member;
    struct stat status{};
    checked(fstatat(AT_FDCWD, file.c_str(), &status, follows_links ? 0 : AT_SYMLINK_NOFOLLOW), "cannot pack",
            file.native());
    const Handle<archive_entry, archive_entry_free> entry(archive_entry_new());
    archive_entry_copy_stat(entry.get(), &status);
    archive_entry_copy_pathname(entry.get(), member.c_str());
    if (S_ISLNK(status.st_mode))
      archive_entry_copy_symlink(entry.get(), std::filesystem::read_symlink(file).c_str());
    check(archive_write_header(writer.get(), entry.get()));
    if (!S_ISREG(status.st_mode)) continue;
    const Descriptor source = open_file(file, O_RDONLY);
    while (const ssize_t count =
               checked(read(source.get(), buffer.data(), buffer.size()), "cannot read", file.native()))
      check(archive_write_data(writer.get(), buffer.data(), count));
  }
  check(archive_write_close(writer.get()));
}

}  // namespace besd
