#include "service/accounts/runner/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/file_state.h"

namespace besd {

namespace {

bool asks_for_output(const Json& request) { return request.at("stream") == "stdout"; }

Path stream_asked_for(const RequestedJob& job, const Json& request) {
  return asks_for_output(request) ? job.folder.output() : job.folder.error();
}

bool is_deleted_at_end(const RequestedJob& job, const Path& file) {
  return std::ranges::any_of(job.spec.transfers, [&](const Transfer& transfer) {
    return transfer.delete_at_end &&
           (job.folder.working_directory() / transfer.file).lexically_normal() == file;
  });
}

std::chrono::nanoseconds modified(const struct stat& status) {
  return std::chrono::seconds(status.st_mtim.tv_sec) + std::chrono::nanoseconds(status.st_mtim.tv_nsec);
}

// The note of the job's end is the last thing that is written for it.
bool was_written_after_end(const JobFolder& folder, const Descriptor& log, Time ended) {
  constexpr Duration clocks_may_differ_by = 60s;
  // On a cluster, a process that the script left behind lives a moment longer.
  constexpr Duration stragglers_last = 1s;
  struct stat of_log{};
  checked(fstat(log.get(), &of_log), "cannot read");
  struct stat of_notes{};
  const Path file = folder.claim() / "notes";
  const bool has_notes = stat(file.c_str(), &of_notes) == 0 && S_ISREG(of_notes.st_mode);
  const std::string notes = has_notes && of_notes.st_dev == of_log.st_dev ? read_file(file) : "";
  if (contains(notes, "\nresult ")) return modified(of_log) > modified(of_notes);
  if (contains(notes, "\nexit ")) return modified(of_log) > modified(of_notes) + stragglers_last;
  return modified(of_log) > ended.time_since_epoch() + clocks_may_differ_by;
}

// What the file held before a job that appends to it began.
off_t size_before_start(const JobFolder& folder, bool of_output) {
  if (!std::filesystem::is_regular_file(folder.log_offsets())) return 0;
  const std::string text = read_file(folder.log_offsets());
  const auto sizes = words(text);
  return sizes.size() == 2 ? parse_number<off_t>(sizes[of_output ? 0 : 1]).value_or(0) : 0;
}

}  // namespace

Descriptor open_stream(const RequestedJob& job, const Json& request) {
  const JobFolder& folder = job.folder;
  const std::string name = request.at("stream");
  Path file = stream_asked_for(job, request);
  const bool is_linked = !job.spec.output_pattern.empty() && std::filesystem::is_symlink(file);
  if (is_linked) file = std::filesystem::read_symlink(file);
  if (file == "/dev/null") return Descriptor();

  if (!is_name_taken(file)) {
    // A script whose errors go with its output may have no file for them.
    const bool is_optional = !job.spec.output_pattern.empty() && is_name_taken(folder.root());
    const bool was_there =
        is_linked ? request.contains("ended") : request.value("has_exited", false) && !is_optional;
    if (!was_there || is_deleted_at_end(job, file)) return Descriptor();
    fail("its {} went to {}, which has since been moved or deleted", name, printable(file.native()));
  }

  const Path inside = file.lexically_relative(folder.root());
  const bool is_own = stays_inside_folder(inside.native());
  Descriptor log = is_own ? open_beneath(folder.root(), inside, O_RDONLY)
                          : open_file(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!is_own && request.contains("ended") &&
      was_written_after_end(folder, log, from_milliseconds(request["ended"])))
    fail("its {} went to {}, which something else has written to since the job ended", name,
         printable(file.native()));
  const bool has_own_file = is_linked || job.spec.output_pattern.empty();
  if (has_own_file) lseek(log.get(), size_before_start(folder, asks_for_output(request)), SEEK_SET);
  return log;
}

bool is_stream_late(const RequestedJob& job, const Json& request) {
  const Path path = stream_asked_for(job, request);
  const bool should_be_whole = request.value("has_just_run", false) && !is_deleted_at_end(job, path);
  return should_be_whole && is_late(job.folder, path);
}

}  // namespace besd
