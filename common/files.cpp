#include "common/files.h"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

void Descriptor::close() {
  if (number_ < 0) return;
  ::close(number_);
  number_ = -1;
}

Descriptor open_file(const Path& path, int flags, mode_t mode) {
  return Descriptor(checked(::open(path.c_str(), flags | O_CLOEXEC, mode), "cannot open", path.native()));
}

std::string read_all(int descriptor) {
  std::string data;
  std::array<char, 16384> buffer;
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(::read(descriptor, buffer.data(), buffer.size()));
    checked(count, "cannot read");
    if (count == 0) return data;
    data.append(buffer.data(), count);
  }
}

void write_all(int descriptor, std::string_view data) {
  while (!data.empty()) {
    const ssize_t count = TEMP_FAILURE_RETRY(::write(descriptor, data.data(), data.size()));
    checked(count, "cannot write");
    data.remove_prefix(count);
  }
}

std::string read_file(const Path& path) {
  const Descriptor file = open_file(path, O_RDONLY);
  try {
    return read_all(file.get());
  } catch (const std::system_error& error) {
    throw std::system_error(error.code(), "cannot read " + path.string());
  }
}

std::optional<std::string> try_read_file(const Path& path) {
  try {
    return read_file(path);
  } catch (const std::system_error&) {
    return std::nullopt;
  }
}

void write_file_atomically(const Path& path, std::string_view data, mode_t mode) {
  const Path draft = fmt::format("{}.{}.new", path.string(), syscall(SYS_gettid));
  try {
    const Descriptor file = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode);
    write_all(file.get(), data);
    checked(fsync(file.get()), "cannot write", path.native());
    checked(rename(draft.c_str(), path.c_str()), "cannot replace", path.native());
  } catch (const std::system_error& error) {
    unlink(draft.c_str());
    throw std::system_error(error.code(), "cannot write " + path.string());
  }
  sync_folder(std::filesystem::absolute(path).parent_path());
}

void sync_folder(const Path& folder) {
  const Descriptor opened = open_file(folder, O_RDONLY | O_DIRECTORY);
  checked(fsync(opened.get()), "cannot write", folder.native());
}

void make_folder(const Path& folder, mode_t mode) {
  if (mkdir(folder.c_str(), mode) == 0 || errno == EEXIST) return;
  if (errno == ENOENT && folder.has_parent_path()) make_folder(folder.parent_path(), 0755);
  const int result = mkdir(folder.c_str(), mode);
  if (result != 0 && errno != EEXIST) checked(result, "cannot make the folder", folder.native());
}

std::vector<Path> entries_of(const Path& folder) {
  std::error_code unreadable;
  std::vector<Path> entries(std::filesystem::directory_iterator(folder, unreadable), {});
  std::ranges::sort(entries);
  return entries;
}

std::string file_stamp(const Path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return "missing";
  return fmt::format("{} {} {} {}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string open_file_stamp(int descriptor) {
  struct stat status{};
  checked(fstat(descriptor, &status), "cannot read");
  return fmt::format("{}-{}-{}.{}", status.st_ino, status.st_size, status.st_ctim.tv_sec,
                     status.st_ctim.tv_nsec);
}

std::string birth_stamp(const Path& path) {
  struct statx status{};
  if (statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_INO | STATX_BTIME, &status) != 0)
    return "missing";
  // Where the file system records no birth, the kernel gives zero.
  return fmt::format("{} {} {}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

Path sibling_program(std::string_view name) {
  return std::filesystem::read_symlink("/proc/self/exe").parent_path() / name;
}

}  // namespace besd
