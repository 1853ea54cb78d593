// These functions read and write files and folders. A failure throws std::system_error, unless the
// function's name or comment says otherwise.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <sys/types.h>

namespace besd {

using Path = std::filesystem::path;

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() { close(); }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  void close();

 private:
  int number_;
};

// Always close-on-exec. Throws with the path and the cause.
Descriptor open_file(const Path& path, int flags, mode_t mode = 0600);
std::string read_all(int descriptor);
void write_all(int descriptor, std::string_view data);
std::string read_file(const Path& path);
std::optional<std::string> try_read_file(const Path& path);
// After a crash the file is either the old version or the whole new version.
void write_file_atomically(const Path& path, std::string_view data, mode_t mode = 0600);
void sync_folder(const Path& folder);
// Makes the folder, and any above it, if it is missing.
void make_folder(const Path& folder, mode_t mode = 0700);
// The folder's entries in name order; none if the folder cannot be read.
std::vector<Path> entries_of(const Path& folder);
// Differs whenever the file was changed or replaced.
std::string file_stamp(const Path& path);
// file_stamp() for an open file. Throws if the file's status cannot be read.
std::string open_file_stamp(int descriptor);
// Stays the same through writing and renaming, and differs for a file that is made later in the same place.
std::string birth_stamp(const Path& path);
// A program installed beside the running program.
Path sibling_program(std::string_view name);

}  // namespace besd
