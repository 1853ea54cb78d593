#include "service/accounts/runner/input_record.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/file_state.h"

namespace besd {

namespace {

const std::string digest_prefix = "sha256 ";

void append_to(const Path& file, const std::string& text) {
  write_all(open_file(file, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK).get(), text);
}

// As sha256sum has a name, in a line that starts with a backslash.
std::string escaped_name(const Path& file) {
  return replace_all(replace_all(file.native(), "\\", "\\\\"), "\n", "\\n");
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

std::string stamp_as_sent(const JobFolder& folder, const std::string& name, const Path& file) {
  // A job's own folder needs no digests, since only that job writes there.
  const bool is_among_users_files = !folder.works_in_own_folder() && name != standard_input_name;
  const bool has_contents = access(file.c_str(), R_OK) == 0 &&
                            std::filesystem::is_regular_file(std::filesystem::symlink_status(file));
  return is_among_users_files && has_contents ? digest_prefix + digest_of_file(file) : "";
}

bool matches_stamp(const Path& file, const std::string& stamp) {
  if (stamp == whole_folder_stamp) return std::filesystem::is_directory(file);
  if (!is_digest_stamp(stamp)) return input_stamp(file) == stamp;
  return std::filesystem::is_regular_file(file) && digest_prefix + digest_of_file(file) == stamp;
}

void note_input_digests(const JobFolder& folder, const Stamps& stamps) {
  std::string lines;
  for (const auto& [name, stamp] : stamps) {
    if (!is_digest_stamp(stamp)) continue;
    const Path file = folder.working_directory() / Path(name).lexically_normal();
    lines += fmt::format("\\{}  {}\n", stamp.substr(digest_prefix.size()), escaped_name(file));
  }
  if (!lines.empty()) append_to(folder.input_digests(), lines);
}

bool is_input_of(const Path& job_folder, const Path& file) {
  const std::string lines = try_read_file(job_folder / input_digests_name).value_or("");
  const std::string name = escaped_name(file);
  const std::string last_step = "/" + escaped_name(file.filename());
  return std::ranges::any_of(words(lines, "\n"), [&](std::string_view line) {
    if (!line.ends_with(last_step)) return false;
    const std::string_view noted = line.substr(line.find('/'));
    // The two jobs may spell their directory differently.
    std::error_code missing;
    return noted == name || std::filesystem::equivalent(noted, file, missing);
  });
}

// A stamp and a name, each ended by a zero byte. A later record replaces an earlier record.
void record_inputs(const JobFolder& folder, const Stamps& stamps) {
  note_input_digests(folder, stamps);
  std::string records;
  for (const auto& [name, as_sent] : stamps) {
    const std::string stamp = as_sent.empty() ? input_stamp(folder.home_of(name) / name) : as_sent;
    records += stamp + '\0' + Path(name).lexically_normal().native() + '\0';
  }
  append_to(folder.root() / "inputs", records);
}

Stamps recorded_inputs(const JobFolder& folder) {
  const Path file = folder.shared() / "inputs";
  const std::string records = std::filesystem::is_regular_file(file) ? read_file(file) : "";
  const auto texts = split(records, std::string_view("\0", 1));
  Stamps stamps;
  for (size_t i = 0; i + 2 < texts.size(); i += 2) stamps[std::string(texts[i + 1])] = texts[i];
  return stamps;
}

}  // namespace besd
