// These functions read the kernel's small files. A missing or unreadable file is not an error.
#pragma once

#include "common/files.h"
#include "dynattrs/model/node.h"

namespace besd {

// The file's text, without the white space around the text.
std::string read_value(const Path& file);
inline MaybeCount read_count(const Path& file) { return parse_number<Count>(read_value(file)); }

// From lines of "name value" or "name: value kB", in bytes.
MaybeCount counter_in(std::string_view text, std::string_view name);

struct FolderEntry {
  std::string name;
  ino_t inode = 0;
};
// In no order, and with no link among the folders. No entry is examined, so a folder of thousands costs
// little.
std::vector<FolderEntry> folders_in(const Path& folder);

}  // namespace besd
