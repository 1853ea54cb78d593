// A manifest lists a job's inputs by their names and the digests of their contents, so that only the contents
// which the cluster lacks need to be sent. It has one JSON object on each line.
#pragma once

#include "common/file_state.h"
#include "service/model/activity/file_entries.h"

namespace besd {

constexpr size_t most_manifest_entries = 2'000'000;
constexpr size_t largest_manifest = 512 << 20;

struct ManifestEntry {
  std::string name;
  EntryKind kind = EntryKind::file;
  std::optional<unsigned> mode;
  std::optional<FileTime> modified;
  Count size = 0;
  std::string digest;  // SHA-256, in hexadecimal.
  std::string target;  // Of a link.
  // The file was named by itself, and so may replace another in the job's working directory.
  bool replaces = false;

  bool is_executable() const { return (mode.value_or(0) & 0100) != 0; }
  // All that tells one data set's entry from another of that name.
  std::string identity() const;
};

// In the order of the names, so a folder comes before what it holds.
using Manifest = std::vector<ManifestEntry>;

std::string manifest_text(const Manifest& manifest);
// Throws with the line and the cause. No name leads out of the folder, or through a file or a link.
Manifest parse_manifest(std::string_view text);

// Whether `name` is `top`, or lies in it.
bool is_at_or_under(std::string_view name, std::string_view top);
// The entries of the data set that is called `top`, with the names that they have in top's own folder.
Manifest entries_of_data(const Manifest& manifest, const std::string& top);
// The id that bes gives to such entries.
std::string data_id_for(const Manifest& entries);

}  // namespace besd
