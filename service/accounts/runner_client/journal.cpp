#include "service/accounts/runner_client/journal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "common/threads.h"

namespace besd {

TaskState Journal::inspect() const {
  const int number = open(file_.c_str(), O_RDONLY | O_CLOEXEC);
  if (number < 0 && errno == ENOENT) return {};
  const Descriptor file(checked(number, "cannot open", file_.native()));
  // The lock first: what is read after seeing the lock free is all that there will ever be.
  TaskState state{.alive = flock(file.get(), LOCK_SH | LOCK_NB) != 0};
  flock(file.get(), LOCK_UN);
  const std::string text = read_all(file.get());

  for (const auto line : words(text, "\n")) {
    if (const Json note = parse_shallow(line); note.is_object()) state.notes.update(note);
  }
  return state;
}

bool Journal::is_at_work() const {
  const Descriptor file(open(file_.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file || flock(file.get(), LOCK_SH | LOCK_NB) == 0) return false;
  // The result is the last line. A result longer than `tail` is found once the task is gone.
  constexpr off_t tail = 8 << 10;
  lseek(file.get(), std::max<off_t>(0, lseek(file.get(), 0, SEEK_END) - tail), SEEK_SET);
  return !contains(read_all(file.get()), "\n{\"result\":");
}

void Journal::launch(const RunnerClient& runner, const std::string& account, const Json& request,
                     const Json& note, const Descriptor& cgroup) const {
  const Descriptor file = open_file(file_, O_RDWR | O_CREAT | O_APPEND);
  if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) return;
  // The notes of an earlier try that made no claim would only pile up.
  if (!contains(read_all(file.get()), "\"claim\""))
    checked(ftruncate(file.get(), 0), "cannot write", file_.native());
  write_all(file.get(), "\n" + json_text(note) + "\n");
  // Room for the result, so that a job which has filled the disk can still be cancelled.
  fallocate(file.get(), FALLOC_FL_KEEP_SIZE, 0, 8 << 10);
  if (mkfifo(stop_pipe_.c_str(), 0600) != 0 && errno != EEXIST)
    checked(-1, "cannot make", stop_pipe_.native());
  sync_folder(file_.parent_path());
  const Descriptor stop = open_file(stop_pipe_, O_RDWR);
  std::vector<int> descriptors{file.get(), stop.get()};
  if (cgroup) descriptors.push_back(cgroup.get());
  runner.call(account, request, descriptors);
}

void Journal::ask_to_stop() const {
  const Descriptor pipe(open(stop_pipe_.c_str(), O_WRONLY | O_NONBLOCK | O_CLOEXEC));
  // With no reader the task is gone already, and with a full pipe the task has been told.
  if (pipe) std::ignore = write(pipe.get(), "x", 1);
}

void Journal::remove() const {
  unlink(stop_pipe_.c_str());
  unlink(file_.c_str());
}

void append_note(int journal, const Json& note) {
  // The first line end closes a line that a full disk cut short.
  write_all(journal, "\n" + json_text(note) + "\n");
  checked(fdatasync(journal), "cannot write the journal");
}

Strings remove_other_journals(const Path& folder, const std::set<std::string>& kept) {
  Strings at_work;
  for (const Path& file : entries_of(folder)) {
    if (kept.contains(file.stem().stem())) continue;
    const bool is_pipe = file.extension() == ".stop";
    const std::string name = is_pipe ? file.stem() : file.filename();
    if (!Journal(folder, name).is_at_work()) {
      unlink(file.c_str());
    } else if (!is_pipe) {
      at_work.push_back(name);
    }
  }
  return at_work;
}

Json ending_note(const Ending& ending) {
  return {{"exit_code", ending.exit_code},
          {"code", ending.failure.code},
          {"text", shortened(ending.failure.text, longest_reason)},
          {"cancelled", ending.cancelled}};
}

Ending ending_from(const Json& note) {
  return {note.at("exit_code").get<std::optional<int>>(),
          {clean_text(note.value("code", "").substr(0, 32)), clean_text(note.value("text", ""))},
          note.value("cancelled", false)};
}

Event exit_event_from(const Json& result) {
  Event event{Event::exited, from_milliseconds(result.at("at").get<std::int64_t>()), ending_from(result)};
  if (result.contains("user_time")) event.usage.user_time = Duration(result["user_time"].get<std::int64_t>());
  if (result.contains("system_time"))
    event.usage.system_time = Duration(result["system_time"].get<std::int64_t>());
  if (result.contains("peak_memory"))
    event.usage.peak_memory_bytes = result["peak_memory"].get<std::int64_t>();
  event.counts_all_steps = true;
  return event;
}

JournalWatch::JournalWatch(const Path& folder, std::function<void()> changed)
    : notifications_(checked(inotify_init1(IN_CLOEXEC), "cannot watch", folder.native())),
      stop_signal_(eventfd(0, EFD_CLOEXEC)) {
  checked(inotify_add_watch(notifications_.get(), folder.c_str(), IN_MODIFY), "cannot watch",
          folder.native());
  thread_ = std::jthread([this, changed = std::move(changed)](const std::stop_token& stop) {
    name_this_thread("journal-watch");
    const std::stop_callback wake(stop, [this] { eventfd_write(stop_signal_.get(), 1); });
    std::array<pollfd, 2> sources{{{notifications_.get(), POLLIN, 0}, {stop_signal_.get(), POLLIN, 0}}};
    std::array<char, 4096> events{};
    while (!stop.stop_requested()) {
      poll(sources.data(), sources.size(), -1);
      if (sources[0].revents != 0 && read(notifications_.get(), events.data(), events.size()) > 0) changed();
    }
  });
}

}  // namespace besd
