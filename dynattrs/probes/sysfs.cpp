#include "dynattrs/probes/sysfs.h"

#include <dirent.h>

namespace besd {

std::string read_value(const Path& file) { return std::string(trim(try_read_file(file).value_or(""))); }

MaybeCount counter_in(std::string_view text, std::string_view name) {
  for (size_t at = text.find(name); at != std::string_view::npos; at = text.find(name, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    const auto fields = words(text.substr(at, text.find('\n', at) - at), " \t\r:");
    if (fields.size() < 2 || fields[0] != name) continue;
    const MaybeCount value = parse_number<Count>(fields[1]);
    if (!value) continue;
    return fields.back() == "kB" ? *value * 1024 : *value;
  }
  return std::nullopt;
}

std::vector<FolderEntry> folders_in(const Path& folder) {
  std::vector<FolderEntry> found;
  const std::unique_ptr<DIR, int (*)(DIR*)> listing(opendir(folder.c_str()), closedir);
  if (!listing) return found;
  while (const dirent* entry = readdir(listing.get())) {
    const std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..")
      found.push_back({entry->d_name, entry->d_ino});
  }
  return found;
}

}  // namespace besd
