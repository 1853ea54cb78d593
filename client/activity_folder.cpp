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
  const auto size = std::filesystem::file_size(file, not_regular);
  const std::string time = FileTime::of(file).value_or(FileTime()).text();
  return sha256_hex(fmt::format("{} {} {}", size, time, file.lexically_relative(folder_).native()))
      .substr(0, 32);
}

void ActivityFolder::note_fetched(const Path& file) {
  std::string text;
  for (const std::string& line : {heading_, line_for(file)}) {
    if (fetched_.insert(line).second) text += line + "\n";
  }
  if (!text.empty())
    write_all(open_file(record_, O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW, 0666).get(), text);
}

}  // namespace besd
