#include "client/activity_folder.h"

#include <fcntl.h>

#include "common/bytes.h"
#include "common/failure.h"
#include "common/file_state.h"

namespace besd {

// An array and its elements were submitted at the same moment.
ActivityFolder::ActivityFolder(Path folder, const std::string& service_url, const Activity& job)
    : folder_(std::move(folder)),
      record_(folder_ / ".bes-fetched"),
      heading_(fmt::format("submitted to {} at {}", service_url, format_time(job.submitted))) {
  if (std::filesystem::is_symlink(folder_))
    fail("{} is a link, and nothing is written through a link; choose another place with --to",
         folder_.string());
  const std::string record = try_read_file(record_).value_or("");
  const auto entries = words(record, "\n");
  if (!entries.empty() && entries.front() != heading_)
    fail("{} holds the files of another job, {}; choose another place with --to", folder_.string(),
         printable(entries.front().substr(0, 300)));
  for (const auto entry : entries) fetched_.emplace(entry);
}

std::string ActivityFolder::line_for(const Path& file) const {
  std::error_code not_regular;
  // A link's target may come later.
  const auto size = std::filesystem::is_symlink(file, not_regular)
                        ? UINTMAX_MAX
                        : std::filesystem::file_size(file, not_regular);
  const std::string time = FileTime::of(file).value_or(FileTime()).text();
  return sha256_hex(fmt::format("{} {} {}", size, time, file.lexically_relative(folder_).native()))
      .substr(0, 32);
}

void ActivityFolder::note_fetched(const Path& file) { note(line_for(file)); }

std::optional<Path> ActivityFolder::set_earlier_runs_aside(const Activity& rerun) {
  namespace fs = std::filesystem;
  const std::string entry = fmt::format("has activity {}", rerun.id);
  if (fetched_.contains(entry)) return std::nullopt;
  const std::string index = std::to_string(rerun.array_index.value_or(0));
  const Path aside = folder_ / ".bes-earlier";
  std::vector<Path> earlier;
  if (fs::is_directory(folder_ / index))
    std::copy_if(fs::recursive_directory_iterator(folder_ / index), {}, std::back_inserter(earlier),
                 [this](const Path& file) { return is_as_fetched(file); });
  for (const Path& file : earlier) {
    const Path place =
        aside / fmt::format("{}-before-{}", index, rerun.id) / file.lexically_relative(folder_ / index);
    fs::create_directories(place.parent_path());
    fs::rename(file, place);
  }
  fs::create_directories(folder_);
  note(entry);
  return earlier.empty() ? std::nullopt : std::optional(aside);
}

void ActivityFolder::note(const std::string& entry) {
  std::string text;
  for (const std::string& line : {heading_, entry}) {
    if (fetched_.insert(line).second) text += line + "\n";
  }
  if (!text.empty())
    write_all(open_file(record_, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0666).get(), text);
}

}  // namespace besd
