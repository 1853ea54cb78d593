#include "service/accounts/runner/streams.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/file_state.h"
#include "service/accounts/runner/noted_end.h"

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

// For a script, the file in the job's folder is a link to the log.
Path real_log(const RequestedJob& job, const Path& file) {
  const bool is_linked = !job.spec.output_pattern.empty() && std::filesystem::is_symlink(file);
  return is_linked ? std::filesystem::read_symlink(file) : file;
}

bool is_in_folder(const JobFolder& folder, const Path& log) {
  return stays_inside_folder(log.lexically_relative(folder.root()).native());
}

std::string head_of(const Descriptor& log, size_t bytes) {
  std::string head(bytes, '\0');
  head.resize(checked(pread(log.get(), head.data(), head.size(), 0), "cannot read"));
  return head;
}

bool was_written_after_end(const JobFolder& folder, const Descriptor& log, const std::string& stream,
                           Time ended) {
  const std::string noted_head = try_read_file(folder.log_head(stream)).value_or("");
  if (!noted_head.empty() && head_of(log, noted_head.size()) != noted_head) return true;
  struct stat status{};
  checked(fstat(log.get(), &status), "cannot read");
  if (const NotedEnd end(folder.root()); end.is_known()) return end.lies_before(status);
  return modification_time(status) > ended.time_since_epoch() + clocks_may_differ_by;
}

// The size that the log had before an appending job began.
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
  const Path file = real_log(job, stream_asked_for(job, request));
  const bool is_linked = file != stream_asked_for(job, request);
  const bool is_own = is_in_folder(folder, file);
  if (file == "/dev/null") return Descriptor();

  if (!is_name_taken(file)) {
    // A script whose errors go with its output may have no file for errors.
    const bool is_optional = !job.spec.output_pattern.empty() && is_name_taken(folder.root());
    const bool was_there =
        is_linked || !is_own ? request.contains("ended") : request.value("has_exited", false) && !is_optional;
    if (!was_there || is_deleted_at_end(job, file)) return Descriptor();
    fail("its {} went to {}, which is not there; it may have been moved or deleted", name,
         printable(file.native()));
  }

  Descriptor log = is_own ? open_beneath(folder.root(), file.lexically_relative(folder.root()), O_RDONLY)
                          : open_file(file, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
  if (!is_own && request.contains("ended") &&
      was_written_after_end(folder, log, name, from_milliseconds(request["ended"])))
    fail("its {} went to {}, which something else has written to since the job ended", name,
         printable(file.native()));
  const bool has_own_file = is_linked || job.spec.output_pattern.empty();
  if (has_own_file) lseek(log.get(), size_before_start(folder, asks_for_output(request)), SEEK_SET);
  return log;
}

Descriptor open_folder_of_stream(const RequestedJob& job, const Json& request) {
  Path folder = real_log(job, stream_asked_for(job, request)).parent_path();
  std::error_code closed;
  while (folder.has_relative_path() && !std::filesystem::is_directory(folder, closed))
    folder = folder.parent_path();
  return open_file("/" / folder, O_PATH | O_DIRECTORY);
}

bool is_stream_late(const RequestedJob& job, const Json& request) {
  const Path path = stream_asked_for(job, request);
  const bool should_be_whole = request.value("has_just_run", false) && !is_deleted_at_end(job, path);
  if (!should_be_whole || !is_late(job.folder, path)) return false;
  // A job that noted its end has had its logs waited for. Among the user's files, a log that is now missing
  // or short has been moved or replaced.
  return is_in_folder(job.folder, real_log(job, path)) || !NotedEnd(job.folder.root()).is_known();
}

void note_log_heads(const JobFolder& folder) {
  for (const auto& [stream, file] : {std::pair("stdout", folder.output()), {"stderr", folder.error()}}) {
    try {
      if (!std::filesystem::is_regular_file(file)) continue;
      const std::string head = head_of(open_file(file, O_RDONLY | O_NONBLOCK), log_head_bytes);
      write_all(open_file(folder.log_head(stream), O_WRONLY | O_CREAT | O_TRUNC).get(), head);
    } catch (const std::runtime_error&) {
      continue;  // The log is then judged by its time alone.
    }
  }
}

}  // namespace besd
