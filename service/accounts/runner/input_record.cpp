#include "service/accounts/runner/input_record.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

const std::string digest_prefix = "sha256 ";

std::string digest_of_file(const Path& file) {
  const Descriptor source = open_file(file, O_RDONLY | O_NONBLOCK);
  const size_t size = std::filesystem::file_size(file);
  if (size == 0) return sha256_hex("");
  void* const bytes = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, source.get(), 0);
  if (bytes == MAP_FAILED) checked(-1, "cannot read", file.native());
  std::string digest = sha256_hex({static_cast<const char*>(bytes), size});
  munmap(bytes, size);
  return digest;
}

void append_to(const Path& file, const std::string& text) {
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK).get(), text);
}

// Nothing in the job's own folder needs one, since only the job writes there.
std::map<std::string, std::string> add_digests(const JobFolder& folder, const Strings& names) {
  std::map<std::string, std::string> digests;
  if (folder.works_in_own_folder()) return digests;
  std::string lines;
  for (const auto& name : names) {
    const Path file = folder.working_directory() / name;
    if (name == standard_input_name || access(file.c_str(), R_OK) != 0 ||
        !std::filesystem::is_regular_file(file))
      continue;
    digests[name] = digest_of_file(file);
    // A line that starts with a backslash has escapes in its name.
    const std::string escaped = replace_all(replace_all(file.native(), "\\", "\\\\"), "\n", "\\n");
    lines += fmt::format("\\{}  {}\n", digests[name], escaped);
  }
  if (!lines.empty()) append_to(folder.input_digests(), lines);
  return digests;
}

}  // namespace

std::string input_stamp(const Path& file) {
  struct stat status{};
  if (lstat(file.c_str(), &status) != 0) return "missing";
  if (S_ISDIR(status.st_mode)) return "folder";
  if (S_ISLNK(status.st_mode)) return "link " + std::filesystem::read_symlink(file).native();
  return fmt::format("{} {}.{}", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec);
}

bool is_digest_stamp(const std::string& stamp) { return stamp.starts_with(digest_prefix); }

bool matches_stamp(const Path& file, const std::string& stamp) {
  if (!is_digest_stamp(stamp)) return input_stamp(file) == stamp;
  return std::filesystem::is_regular_file(file) && digest_prefix + digest_of_file(file) == stamp;
}

void note_input_digests(const JobFolder& folder, const Strings& names) { add_digests(folder, names); }

// A stamp and a name, each ended by a zero byte. A later record replaces an earlier one.
void record_inputs(const JobFolder& folder, const Strings& names) {
  const auto digests = add_digests(folder, names);
  std::string records;
  for (const auto& name : names) {
    const std::string stamp =
        digests.contains(name) ? digest_prefix + digests.at(name) : input_stamp(folder.home_of(name) / name);
    records += stamp + '\0' + Path(name).lexically_normal().native() + '\0';
  }
  append_to(folder.root() / "inputs", records);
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
