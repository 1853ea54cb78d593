// Reading, writing and removing a job's files. No name that a client chose leads out of the job's folder.
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/operations.h"

namespace besd {

namespace {

Descriptor open_under(const Descriptor& folder, const Path& name, int flags, mode_t mode) {
  // O_NONBLOCK, so that a pipe put in a file's place cannot hang us.
  open_how how{.flags = static_cast<__u64>(flags | O_CLOEXEC | O_NONBLOCK),
               .mode = (flags & O_CREAT) != 0 ? mode : 0,
               .resolve = RESOLVE_BENEATH | RESOLVE_NO_MAGICLINKS};
  const auto opened = static_cast<int>(syscall(SYS_openat2, folder.get(), name.c_str(), &how, sizeof how));
  if (opened < 0 && errno == EXDEV) fail("{} leads out of the job's folder", in_quotes(name.native()));
  return Descriptor(checked(opened, "cannot open", in_quotes(name.native())));
}

off_t size_of_regular(const Descriptor& file, std::string_view name) {
  struct stat status{};
  checked(fstat(file.get(), &status), "cannot read", name);
  if (!S_ISREG(status.st_mode)) fail("{} is not a regular file", in_quotes(name));
  return status.st_size;
}

std::string read_range(const Descriptor& file, off_t offset, off_t length) {
  std::string data(std::max<off_t>(0, length), '\0');
  data.resize(checked(pread(file.get(), data.data(), data.size(), offset), "cannot read"));
  return data;
}

// Nothing if the job has not written to it, or sends it to /dev/null.
Descriptor open_stream(const JobFolder& folder, const Path& stream) {
  if (stream == "/dev/null" || !std::filesystem::exists(std::filesystem::symlink_status(stream)))
    return Descriptor();
  const Path inside = stream.lexically_relative(folder.root());
  if (stays_inside_folder(inside.native())) return open_beneath(folder.root(), inside, O_RDONLY);
  return open_file(stream, O_RDONLY | O_NOFOLLOW | O_NONBLOCK);
}

bool is_deleted_at_end(const RequestedJob& job, const Path& file) {
  return std::ranges::any_of(job.spec.transfers, [&](const Transfer& transfer) {
    return transfer.delete_at_end &&
           (job.folder.working_directory() / transfer.file).lexically_normal() == file;
  });
}

// The regular files' names, each ended by a zero byte. Links are not followed.
std::string list_files(const Path& folder) {
  std::string list;
  if (!std::filesystem::is_directory(std::filesystem::symlink_status(folder))) return list;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (std::filesystem::is_regular_file(entry.symlink_status()))
      list += entry.path().lexically_relative(folder).native() + '\0';
  }
  return list;
}

void allow_removal(const Path& folder) {
  chmod(folder.c_str(), 0700);
  for (const Path& entry : entries_of(folder)) {
    if (std::filesystem::is_directory(std::filesystem::symlink_status(entry))) allow_removal(entry);
  }
}

}  // namespace

void make_own_folder(const Path& folder) {
  if (mkdir(folder.c_str(), 0700) != 0 && errno != EEXIST)
    checked(-1, "cannot make the job's folder", folder.native());
  struct stat status{};
  if (lstat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode) || status.st_uid != geteuid())
    fail("the job's folder {} belongs to someone else", folder.string());
}

void prepare_folder(const JobFolder& folder) {
  make_own_folder(folder.root());
  make_folder(folder.files());
  if (stays_inside_folder(folder.working_directory().lexically_relative(folder.files()).native()))
    std::filesystem::create_directories(folder.working_directory());
}

Descriptor open_beneath(const Path& folder, const Path& name, int flags, mode_t mode) {
  const Descriptor top =
      open_file(folder, O_RDONLY | O_DIRECTORY | (folder.filename() == "files" ? O_NOFOLLOW : 0));
  if ((flags & O_CREAT) == 0) return open_under(top, name, flags, mode);
  Path above = ".";
  for (const Path& step : name.parent_path()) {
    mkdirat(open_under(top, above, O_RDONLY | O_DIRECTORY, 0).get(), step.c_str(), 0777);
    above /= step;
  }
  return open_under(top, name, flags, mode);
}

Json read_job_file(const Json& request) {
  const RequestedJob job(request);
  const std::string stream = request.value("stream", "");
  const std::string name = request.value("name", stream);
  if (stream == "files") {
    const std::string list = list_files(job.folder.files());
    return {{"data", list.substr(std::min(list.size(), request.at("offset").get<size_t>()),
                                 request.at("length").get<size_t>())},
            {"size", list.size()}};
  }
  Descriptor file;
  if (stream.empty()) {
    file = open_beneath(job.folder.files(), name, O_RDONLY);
  } else {
    const Path path = stream == "stdout" ? job.folder.output() : job.folder.error();
    const bool should_be_whole = request.value("has_just_run", false) && !is_deleted_at_end(job, path);
    if (should_be_whole && is_late(job.folder, path)) return {{"data", ""}, {"size", 0}, {"is_late", true}};
    file = open_stream(job.folder, path);
  }
  if (!file) return {{"data", ""}, {"size", 0}};
  const off_t size = size_of_regular(file, name);
  const off_t offset = std::min(request.at("offset").get<off_t>(), size);
  return {{"data", read_range(file, offset, std::min(request.at("length").get<off_t>(), size - offset))},
          {"size", size}};
}

Json write_job_file(const Json& request) {
  const RequestedJob job(request);
  prepare_folder(job.folder);
  const auto name = request.at("name").get<std::string>();
  const auto offset = request.at("offset").get<off_t>();
  const auto& data = request.at("data").get_ref<const std::string&>();
  mark_if_new(job, name);
  const Descriptor file = open_beneath(job.folder.working_directory(), name, O_WRONLY | O_CREAT,
                                       job.spec.runs(name) ? 0777 : 0666);
  const off_t size = size_of_regular(file, name);
  if (offset > size)
    fail("the piece starts at {}, but {} has only {} bytes so far", offset, in_quotes(name), size);
  lseek(file.get(), offset, SEEK_SET);
  write_all(file.get(), data);
  const off_t end = offset + static_cast<off_t>(data.size());
  if (request.value("last", false)) {
    checked(ftruncate(file.get(), end), "cannot write", name);
    checked(fsync(file.get()), "cannot write", name);
  }
  return {{"size", end}};
}

Json remove_job_folder(const Json& request) {
  std::string problem;
  for (const Path folder : request.at("folders").get<Strings>()) {
    try {
      if (std::filesystem::is_directory(std::filesystem::symlink_status(folder))) allow_removal(folder);
      std::filesystem::remove_all(folder);
    } catch (const std::filesystem::filesystem_error& error) {
      problem = error.what();
    }
  }
  if (!problem.empty()) fail("{}", problem);
  return Json::object();
}

}  // namespace besd
