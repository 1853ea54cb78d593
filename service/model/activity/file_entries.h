// What a job's folder holds, as the stream "entries" gives it. Each entry is three texts, each ended by a
// zero byte: "KIND MODE SIZE INPUT", the name, and a link's target. MODE is octal, and INPUT is 1 or 0.
// The stream "dated-entries" adds the modification time after INPUT.
#pragma once

#include "common/file_state.h"
#include "common/names.h"
#include "dynattrs/model/node.h"

namespace besd {

// A link that names a file of the folder by its absolute path would mean nothing elsewhere, so the link
// counts as that file.
enum class EntryKind { file, folder, link, other };
template <>
inline constexpr auto names_of<EntryKind> =
    std::to_array<std::string_view>({"file", "folder", "link", "other"});

struct FileEntry {
  std::string name;
  EntryKind kind = EntryKind::other;
  unsigned mode = 0;
  Count size = 0;
  bool is_input = false;  // The entry was sent with the job, and has not changed.
  std::string target;
  std::optional<FileTime> modified;
};

std::string entry_record(const FileEntry& entry);
// Throws if the text is not whole.
std::vector<FileEntry> parse_entries(std::string_view records);

}  // namespace besd
