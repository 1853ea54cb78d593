// The claim in a batch job's folder. Whoever makes the folder "claim" first decides whether the job runs: the
// job's script, or the service by closing the folder.
#include <thread>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/noted_end.h"
#include "service/accounts/runner/streams.h"

namespace besd {

namespace {

// The notes hold the job's list of nodes.
constexpr off_t longest_file = 1 << 20;
constexpr off_t longest_messages = 16 << 10;
// Past this, a file that is missing was removed, and is not late.
constexpr Duration longest_lateness = 10min;

// False if somebody else has claimed the folder. The file server decides who was first, whatever this
// machine's cache says.
bool try_to_close(const Path& folder, const std::string& note) {
  if (std::filesystem::exists(folder / "claim")) return false;
  make_own_folder(folder);
  const int made = mkdir((folder / "claim").c_str(), 0700);
  if (made != 0 && errno == EEXIST) return false;
  checked(made, "cannot claim", folder.native());
  write_all(open_file(folder / "claim/notes", O_WRONLY | O_CREAT).get(), note);
  sync_folder(folder);
  return true;
}

// The last `most` bytes, and none before `start`. Empty if `file` is not a regular file.
std::string end_of(const Path& file, off_t most, off_t start = 0) {
  if (!std::filesystem::is_regular_file(file)) return "";
  const Descriptor opened = open_file(file, O_RDONLY | O_NONBLOCK);
  const off_t size = lseek(opened.get(), 0, SEEK_END);
  std::string text(std::clamp<off_t>(size - start, 0, most), '\0');
  const off_t position = size - std::ssize(text);
  text.resize(checked(pread(opened.get(), text.data(), text.size(), position), "cannot read", file.native()));
  return text;
}

// The messages may be in a log of the user's, which the user may have closed to us.
std::string scheduler_messages_in(const Path& folder) {
  try {
    const auto start = parse_number<off_t>(trim(end_of(folder / messages_offset_name, 100)));
    return end_of(folder / scheduler_messages_name, longest_messages, std::max<off_t>(0, start.value_or(0)));
  } catch (const std::runtime_error& error) {
    if (is_transient(error)) throw;
    return "";
  }
}

// A log that is newer than the notes counts as another job's. So if the result comes late, the notes are
// dated back to the job's end.
void note_result(const Path& folder, const std::string& notes, const Json& result) {
  auto first_line = words(split(notes, "\n").front());
  first_line.resize(4);
  if (first_line[3] != result.value("copy", "") || !contains(notes, "\nexec") || contains(notes, "\nresult "))
    return;
  const Time latest = from_milliseconds(result.at("at").get<std::int64_t>()) + clocks_may_differ_by;
  const bool is_prompt = current_time() < latest;
  try {
    const JobSpec with_linked_logs;
    if (is_prompt) note_log_heads(JobFolder(folder, with_linked_logs));
    const Descriptor file = open_file(folder / "claim/notes", O_WRONLY | O_APPEND | O_NONBLOCK);
    write_all(file.get(), result.value("note", ""));
    const std::array<timespec, 2> times{{{0, UTIME_OMIT}, {latest.time_since_epoch() / 1s, 0}}};
    if (!is_prompt) futimens(file.get(), times.data());
  } catch (const std::system_error&) {
    return;  // The disk may be full. The store still gets the result.
  }
}

// The size that the script saw of each of the job's outputs. Each record is "SIZE NAME", and ends in a zero
// byte.
std::map<Path, off_t> sizes_at_end(const Path& folder) {
  const Path file = folder / "claim/sizes";
  std::map<Path, off_t> sizes;
  const std::string text = end_of(file, longest_file);
  if (text.empty()) return sizes;
  const auto age = std::filesystem::file_time_type::clock::now() - std::filesystem::last_write_time(file);
  if (age > longest_lateness) return sizes;
  for (const auto record : split(text, std::string_view("\0", 1))) {
    const size_t space = record.find(' ');
    if (const auto size = parse_number<off_t>(record.substr(0, space)))
      sizes[record.substr(space + 1)] = *size;
  }
  return sizes;
}

// Opening a file makes NFS ask the server for the file's size.
bool lags_behind(const Path& file, off_t size_at_end, const Path& folder) {
  const Descriptor opened(open(file.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  if (!opened) return errno == ENOENT;
  // Outside the job's folder, another job may have written the same file since.
  const bool is_own = stays_inside_folder(file.lexically_relative(folder).native());
  struct stat status{};
  return is_own && fstat(opened.get(), &status) == 0 && S_ISREG(status.st_mode) &&
         status.st_size < size_at_end;
}

bool has_late_output(const Path& folder) {
  // After a restore, an output may have been staged out and deleted already.
  if (std::filesystem::exists(folder / "staged-out")) return false;
  return std::ranges::any_of(sizes_at_end(folder), [&](const auto& noted) {
    return lags_behind(noted.first, noted.second, folder);
  });
}

Json inspect_folder(const Path& folder, std::int64_t attempt, const std::string& closing_note,
                    const Json& result) {
  // Until shown otherwise, the job may have run, and so must not run again.
  Json found{{"claimed", true}, {"text", ""}, {"missing", false}, {"unreadable", false}, {"away", false}};
  try {
    const Path top = is_element_folder(folder) ? folder.parent_path() : folder;
    if (!std::filesystem::exists(top.parent_path())) {
      found["away"] = true;
      return found;
    }
    if (std::filesystem::exists(top)) clear_way_for_attempt(folder, attempt);
    const bool was_closed = !closing_note.empty() && try_to_close(folder, closing_note);
    // An element may make its folder only as it starts.
    if (!std::filesystem::exists(top)) {
      found["missing"] = true;
      return found;
    }
    found["claimed"] = !closing_note.empty() || std::filesystem::exists(folder / "claim");
    found["text"] = was_closed ? closing_note : end_of(folder / "claim/notes", longest_file);
    found["messages"] = scheduler_messages_in(folder);
    found["is_late"] = has_late_output(folder);
    if (result.is_object()) note_result(folder, found["text"], result);
  } catch (const std::runtime_error& error) {
    found[is_transient(error) ? "away" : "unreadable"] = true;
  }
  return found;
}

// NFS would remember a look at a name that is not there yet, and hide the name for up to a minute. Listing
// the folder asks the server.
bool holds_entry(const Path& folder, const char* name) {
  return std::ranges::count(entries_of(folder), folder / name) > 0;
}

bool has_noted_end(const Path& folder) {
  if (!holds_entry(folder, "claim") || !holds_entry(folder / "claim", "notes")) return false;
  const std::string notes = end_of(folder / "claim/notes", longest_file);
  return contains(notes, "\nexit ") || contains(notes, "\nexec") || contains(notes, "\ncannot ") ||
         notes.starts_with("closed");
}

}  // namespace

bool is_late(const JobFolder& folder, const Path& output) {
  const auto sizes = sizes_at_end(folder.root());
  // A script that was killed noted no sizes. A script makes the file "shell" after making both streams.
  if (sizes.empty())
    return std::filesystem::exists(folder.root() / "claim/shell") && lags_behind(output, 0, folder.root());
  const auto noted = sizes.find(output);
  return noted != sizes.end() && noted->second > 0 && lags_behind(output, noted->second, folder.root());
}

Json await_batch_end(const Json& request) {
  const Path folder = request.at("folder").get<std::string>();
  const SteadyTime began = steady_now();
  const SteadyTime until = began + Duration(request.at("milliseconds").get<std::int64_t>());
  while (!has_noted_end(folder)) {
    if (steady_now() >= until) return {{"has_ended", false}};
    // The longer a job has taken, the less a moment matters.
    std::this_thread::sleep_for(10ms + (steady_now() - began) / 50);
  }
  // About as long as the news takes to reach the scheduler, which besd asks next. A script has only just
  // begun.
  std::this_thread::sleep_for(contains(end_of(folder / "claim/notes", longest_file), "\nexec") ? 100ms
                                                                                               : 15ms);
  return {{"has_ended", true}};
}

Json read_batch_notes(const Json& request) {
  const auto folders = request.at("folders").get<Strings>();
  const auto closing_notes = request.value("closing_notes", Strings(folders.size()));
  const auto results = request.value("results", std::vector<Json>(folders.size()));
  const auto attempts = request.value("attempts", std::vector<std::int64_t>(folders.size()));
  Json all = Json::array();
  for (size_t i = 0; i < folders.size(); ++i)
    all.push_back(inspect_folder(folders[i], attempts.at(i), closing_notes.at(i), results.at(i)));
  return {{"notes", all}};
}

}  // namespace besd
