// A job's transfers in one direction. Each finished transfer is noted in the journal, so that a task that was
// lost can be started again and go on from there.
#include <fcntl.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/deletion.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"
#include "service/accounts/runner_client/journal.h"

namespace besd {

namespace {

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
        terms_{decode_staging_rules(request.at("rules").get<std::string>()), task, job_.folder.root()},
        patience_(request.value("patience_milliseconds", 0)) {
    prepare_folder(job_.folder);
  }

  // The journal goes once the phase's end is in the store. The job's folder keeps the result, so that no file
  // is moved again after a restore.
  Json run(bool inwards) {
    const Path record = job_.folder.root() / (inwards ? "staged-in" : "staged-out");
    Json result = parse_shallow(try_read_file(record).value_or(""));
    if (result.is_object()) return ending_note(ending_from(result));
    if (inwards && std::filesystem::exists(job_.folder.claim())) return ending_note({});
    try {
      result = ending_note(inwards ? stage_all_in() : stage_all_out());
    } catch (const TransferStopped&) {
      result = ending_note(Ending::by_request());
    }
    try {
      write_all(open_file(record, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK).get(), json_text(result));
    } catch (const std::system_error&) {
      return result;  // The disk may be full. The journal still gets the result.
    }
    return result;
  }

 private:
  // Stops at the first failure.
  Ending stage_all_in() {
    for (const Handover& handover : job_.spec.handovers) {
      try {
        take_over_files(job_, handover, task_);
      } catch (const std::exception& error) {
        const std::string what = handover.pattern.empty() ? "the inputs" : in_quotes(handover.pattern);
        return Ending::failed(reason::staging, fmt::format("cannot take {} from job {}: {}", what,
                                                           handover.from, error.what()));
      }
    }
    // An array's transfers are its elements'.
    if (!job_.spec.array.empty()) return {};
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

  // Saves as many outputs as possible, and then deletes what the job asked to have deleted.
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

  // Writes at the position that `to` has, in pieces, so that a cancel or a full disk is noticed.
  void copy_contents(int from, int to, const Path& name_of_to) const {
    constexpr off_t piece = 4 << 20;
    const off_t size = lseek(from, 0, SEEK_END);
    for (off_t offset = 0; offset < size;) {
      if (task_.told_to_stop()) throw TransferStopped();
      const off_t count = std::min(piece, size - offset);
      require_room(name_of_to, count);
      if (checked(sendfile(to, from, &offset, count), "cannot copy") == 0)
        fail("it shrank while it was copied");
    }
  }

  // Puts `from` after what the file held before this step, however often the step is repeated. A failure
  // takes back what was added.
  void append_once(int from, const Path& file, const std::string& step) {
    const Descriptor to = open_file(file, O_WRONLY | O_CREAT | O_NONBLOCK, 0666);
    // Other jobs may append to the file too. Where the file system has no locks, nothing can keep the jobs
    // apart.
    while (flock(to.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      if (task_.told_to_stop(20)) throw TransferStopped();
    }
    const off_t size = lseek(to.get(), 0, SEEK_END);
    const auto start = notes_.value("size before " + step, size);
    if (size < start || size > start + lseek(from, 0, SEEK_END))
      fail("the transfer broke off, and something else has changed the file since");
    append_note(task_.journal, {{"size before " + step, start}});
    checked(ftruncate(to.get(), start), "cannot write");
    lseek(to.get(), start, SEEK_SET);
    try {
      copy_contents(from, to.get(), file);
      checked(fsync(to.get()), "cannot write");
    } catch (...) {
      std::ignore = ftruncate(to.get(), start);
      throw;
    }
  }

  // A file that is there once the step has begun is this step's own.
  void refuse_to_overwrite(const Path& file, Creation creation, const std::string& step) const {
    const bool has_begun = notes_.contains("size before " + step);
    if (creation == Creation::keep && !has_begun && std::filesystem::exists(file))
      fail("the file exists, and CreationFlag is dontOverwrite");
  }

  // Looks again, since the file may have appeared during the transfer.
  void take_free_name(const Path& file, Creation creation, const std::string& step) const {
    refuse_to_overwrite(file, creation, step);
    if (creation == Creation::keep) append_note(task_.journal, {{"size before " + step, 0}});
  }

  void stage_in(const Transfer& transfer, const std::string& step) {
    const Path place = place_beneath(job_.folder.working_directory(), transfer.file);
    if (std::filesystem::is_symlink(place)) refuse_writing_through(transfer.file);
    refuse_to_overwrite(place, transfer.creation, step);
    Draft draft(place, terms_.writer);
    download(terms_, remote(transfer.source, step), draft);
    if (transfer.creation == Creation::append && std::filesystem::exists(place)) {
      append_once(draft.descriptor(), place, step);
    } else {
      take_free_name(place, transfer.creation, step);
      // If repeated, this append would find a file here, and must replace that file.
      if (transfer.creation == Creation::append) append_note(task_.journal, {{"size before " + step, 0}});
      deliver(job_, transfer.file, draft);
    }
    append_note(task_.journal, {{"done " + step, true}});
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
    terms_.require_allowed_size(status.st_size);
    const RemoteFile target = remote(transfer.target, step);
    if (const auto path = local_path(target.uri)) return copy_out(file, transfer, *path, step);
    if (transfer.creation == Creation::append) {
      if (notes_.contains("begun " + step))
        fail("the transfer broke off, and repeating an append could double the data");
      append_note(task_.journal, {{"begun " + step, true}});
    }
    upload(terms_, file.get(), target, transfer.creation);
  }

  void copy_out(const Descriptor& file, const Transfer& transfer, const Path& target,
                const std::string& step) {
    std::error_code missing;
    const bool is_itself =
        std::filesystem::equivalent(target, job_.folder.working_directory() / transfer.file, missing);
    if (is_itself || target == "/dev/null") return;
    std::error_code error;
    std::filesystem::create_directories(target.parent_path(), error);
    if (error) fail("cannot make its folder: {}", error.message());
    if (transfer.creation == Creation::append) return append_once(file.get(), target, step);
    refuse_to_overwrite(target, transfer.creation, step);
    if (access(with_links_followed(target).parent_path().c_str(), W_OK) != 0 &&
        std::filesystem::exists(target)) {
      // No draft can be made beside the target.
      return copy_contents(file.get(), open_file(target, O_WRONLY | O_TRUNC | O_NONBLOCK).get(), target);
    }
    Draft draft(target, terms_.writer);
    draft.truncate(0);
    copy_contents(file.get(), draft.descriptor(), draft.path());
    take_free_name(target, transfer.creation, step);
    draft.put_in_place();
  }

  RequestedJob job_;
  TaskFiles task_;
  Json notes_;
  Credentials credentials_;
  TransferTerms terms_;
  Duration patience_;  // How much longer to wait, for all the outputs together.
};

}  // namespace

Json stage_files(const Json& request, const TaskFiles& task) {
  try {
    return StagingTask(request, task).run(request.at("inwards").get<bool>());
  } catch (const std::exception& error) {
    return ending_note(Ending::failed(reason::staging, error.what()));
  }
}

}  // namespace besd
