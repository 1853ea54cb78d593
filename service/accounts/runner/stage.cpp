// A job's transfers in one direction. Each one done is noted in the journal, so that a task that
// was lost can be started again and go on where it was.
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner_client/journal.h"

namespace besd {

namespace {

void copy_contents(const Descriptor& from, const Descriptor& to) {
  off_t offset = 0;
  while (checked(sendfile(to.get(), from.get(), &offset, 1 << 30), "cannot copy") > 0) {
  }
  checked(fsync(to.get()), "cannot write");
}

// Anyone may read a reason, and a URI's path or query can be a secret, so only the server is named.
std::string failure_text(const std::string& file, std::string_view direction, const std::string& uri,
                         const std::exception& error) {
  const Uri place = parse_staging_uri(uri);
  return fmt::format("cannot stage {} {} {}://{}: {}", in_quotes(file), direction, place.scheme, place.host,
                     error.what());
}

class StagingTask {
 public:
  StagingTask(const Json& request, const TaskFiles& task)
      : job_(request),
        task_(task),
        notes_(request.at("notes")),
        credentials_(decode_credentials(request.at("credentials").get<std::string>())),
        mover_(decode_staging_rules(request.at("rules").get<std::string>()), task),
        patience_(request.value("patience_milliseconds", 0)) {
    prepare_folder(job_.folder);
  }

  // Stops at the first failure.
  Ending stage_all_in() {
    for (size_t index = 0; index < job_.spec.transfers.size(); ++index) {
      const Transfer& transfer = job_.spec.transfers[index];
      const std::string step = fmt::format("source {}", index);
      if (transfer.source.empty() || notes_.contains("done " + step)) continue;
      try {
        stage_in(transfer, step);
      } catch (const std::exception& error) {
        return Ending::failed(reason::staging,
                              failure_text(transfer.file, "in from", transfer.source, error));
      }
    }
    return {};
  }

  // Saves as much as it can, and then deletes what the job asked to have deleted.
  Ending stage_all_out() {
    Strings failures;
    Strings unsaved;
    for (size_t index = 0; index < job_.spec.transfers.size(); ++index) {
      const Transfer& transfer = job_.spec.transfers[index];
      const std::string step = fmt::format("target {}", index);
      if (transfer.target.empty() || notes_.contains("done " + step)) continue;
      try {
        stage_out(transfer, step);
        append_note(task_.journal, {{"done " + step, true}});
      } catch (const std::exception& error) {
        failures.push_back(failure_text(transfer.file, "out to", transfer.target, error));
        unsaved.push_back(transfer.file);
      }
    }
    delete_made_files(job_, unsaved);
    if (failures.empty()) return {};
    return Ending::failed(reason::staging, join(failures, "; "));
  }

 private:
  RemoteFile remote(const std::string& uri, const std::string& step) const {
    RemoteFile file{absolute_uri(uri, job_.folder)};
    // Opening a pipe or a device could block for ever, beyond any time limit.
    const auto path = local_path(file.uri);
    const bool special = path && std::filesystem::exists(*path) && !std::filesystem::is_regular_file(*path);
    if (special && *path != "/dev/null") fail("{} is not a regular file", path->string());
    if (const auto found = credentials_.find(step); found != credentials_.end())
      file.credential = found->second;
    return file;
  }

  // Puts `from` after what `to` held before this step, however often the step is repeated.
  void append_once(const Descriptor& from, const Descriptor& to, const std::string& step) {
    const auto start = notes_.value("size before " + step, lseek(to.get(), 0, SEEK_END));
    append_note(task_.journal, {{"size before " + step, start}});
    checked(ftruncate(to.get(), start), "cannot write");
    lseek(to.get(), start, SEEK_SET);
    copy_contents(from, to);
  }

  // The file is fetched aside, so that a job never sees half of one.
  void stage_in(const Transfer& transfer, const std::string& step) {
    const Path directory = job_.folder.working_directory();
    const bool begun = notes_.contains("size before " + step);
    if (transfer.creation == Creation::keep && !begun && std::filesystem::exists(directory / transfer.file)) {
      fail("the file exists, and CreationFlag is dontOverwrite");
    }
    const Path partial = job_.folder.root() / replace_all(step, " ", "-");
    const Descriptor fetched = open_file(partial, O_RDWR | O_CREAT | O_NOFOLLOW, 0666);
    if (!begun) mover_.download(remote(transfer.source, step), fetched.get());
    checked(fsync(fetched.get()), "cannot write");
    mark_if_new(job_, transfer.file);
    const Descriptor file = open_beneath(
        directory, transfer.file, O_WRONLY | O_CREAT | (transfer.creation == Creation::append ? 0 : O_TRUNC));
    append_once(fetched, file, step);
    if (job_.spec.runs(transfer.file)) fchmod(file.get(), 0755);
    append_note(task_.journal, {{"done " + step, true}});
    std::filesystem::remove(partial);
  }

  // A file that another machine wrote may take a moment to show here.
  void wait_for_file(const Path& file) {
    constexpr Duration pause = 200ms;
    std::error_code ignored;
    while (patience_ > 0ms && !std::filesystem::exists(std::filesystem::symlink_status(file, ignored))) {
      if (task_.told_to_stop(static_cast<int>(pause.count()))) throw TransferStopped();
      patience_ -= pause;
    }
  }

  void stage_out(const Transfer& transfer, const std::string& step) {
    wait_for_file(job_.folder.working_directory() / transfer.file);
    const Descriptor file = open_beneath(job_.folder.working_directory(), transfer.file, O_RDONLY);
    struct stat status{};
    if (fstat(file.get(), &status) != 0 || !S_ISREG(status.st_mode)) fail("it is not a regular file");
    const RemoteFile target = remote(transfer.target, step);
    const bool begun = notes_.contains("begun " + step);
    if (const auto path = local_path(target.uri)) {
      std::error_code missing;
      if (std::filesystem::equivalent(*path, job_.folder.working_directory() / transfer.file, missing))
        return;
      // libcurl cannot append to a local file.
      if (transfer.creation == Creation::append) {
        append_once(file, open_file(*path, O_WRONLY | O_CREAT, 0666), step);
        return;
      }
    }
    if (begun && transfer.creation == Creation::append)
      fail("the transfer broke off, and repeating an append could double the data");
    append_note(task_.journal, {{"begun " + step, true}});
    mover_.upload(file.get(), target, transfer.creation);
  }

  RequestedJob job_;
  TaskFiles task_;
  Json notes_;
  Credentials credentials_;
  FileMover mover_;
  Duration patience_;  // What is left of it, for all the outputs together.
};

}  // namespace

Json stage_files(const Json& request, const TaskFiles& task) {
  try {
    StagingTask stager(request, task);
    const bool inwards = request.at("inwards").get<bool>();
    return ending_note(inwards ? stager.stage_all_in() : stager.stage_all_out());
  } catch (const TransferStopped&) {
    return ending_note(Ending::by_request());
  } catch (const std::exception& error) {
    return ending_note(Ending::failed(reason::staging, error.what()));
  }
}

}  // namespace besd
