// A file's modification time, and whether a file is the same as another.
#pragma once

#include <functional>

#include "common/files.h"

namespace besd {

// To the nanosecond, since make tells files apart by less than a millisecond.
struct FileTime {
  std::int64_t seconds = 0;  // Since 1970.
  std::int64_t nanoseconds = 0;

  // Of a link itself, and not of its target. Nothing if there is no such file.
  static std::optional<FileTime> of(const Path& file);
  // "1767225600", or with up to nine decimals.
  static std::optional<FileTime> parse(std::string_view text);
  std::string text() const;
  bool operator==(const FileTime&) const = default;
  // Sets the file's modification time. A file system that keeps no times is no error.
  void give_to(const Path& file) const;
};

// In name order. Unlike entries_of(), throws if the folder cannot be read.
std::vector<Path> all_entries_of(const Path& folder);
// True for a link that leads nowhere too.
bool is_name_taken(const Path& file);
// Links are followed. False unless both are regular files that can be read.
bool have_same_contents(const Path& one, const Path& other);
// SHA-256, in hexadecimal. `between_pieces` may throw.
std::string digest_of_file(const Path& file,
                           const std::function<void(size_t bytes_read)>& between_pieces = {});
// The first of the folders in `name` that is a link. Empty if no folder is a link.
Path link_on_way(const Path& folder, const Path& name);

}  // namespace besd
