#include "service/accounts/runner/input_record.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

namespace besd {

std::string input_stamp(const Path& file) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return "missing";
  if (S_ISDIR(status.st_mode)) return "folder";
  if (S_ISLNK(status.st_mode)) return "link " + std::filesystem::read_symlink(file).native();
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

// A stamp and a name, each ended by a zero byte. A later record replaces an earlier one.
void record_inputs(const JobFolder& folder, const Strings& names) {
  std::string records;
  for (const auto& name : names)
    records +=
        input_stamp(folder.home_of(name) / name) + '\0' + Path(name).lexically_normal().native() + '\0';
  write_all(open_file(folder.root() / "inputs", O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK).get(), records);
}

std::map<std::string, std::string> recorded_inputs(const JobFolder& folder) {
  const Path file = folder.shared() / "inputs";
  const std::string records = std::filesystem::is_regular_file(file) ? read_file(file) : "";
  const auto texts = split(records, std::string_view("\0", 1));
  std::map<std::string, std::string> stamps;
  for (size_t i = 0; i + 2 < texts.size(); i += 2) stamps[std::string(texts[i + 1])] = texts[i];
  return stamps;
}

}  // namespace besd
