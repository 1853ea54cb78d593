#include "service/execution/folders/mount_watch.h"

#include <atomic>
#include <csignal>
#include <future>

#include <mntent.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include "common/descriptors.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

constexpr Duration ask_every = 3s;
// A watched mount never expires under the automounter, so a mount is watched only while jobs wait on it.
constexpr Duration watched_for = 1min;
constexpr size_t most_watched_folders = 64;
constexpr std::string_view obstacle_opening = "waiting for the folder ";

// No client keeps this answer, so the question reaches the server.
void ask_file_server(const std::string& folder) {
  struct statfs ignored{};
  statfs(folder.c_str(), &ignored);
}

bool is_network_file_system(std::string_view type) {
  static const auto kinds =
      words("nfs nfs4 cifs smb3 ceph lustre gpfs beegfs panfs wekafs fuse.glusterfs fuse.ceph-fuse");
  return std::ranges::count(kinds, type) > 0;
}

// Empty if the path is on none of them.
std::string innermost_mount_of(const std::string& path, const Strings& mounts) {
  std::string found;
  for (const auto& mount : mounts) {
    const bool holds_path = path == mount || path.starts_with(mount + "/");
    if (holds_path && mount.size() > found.size()) found = mount;
  }
  return found;
}

// Takes out each child that ends in time.
void await_ends(std::map<pid_t, std::string>& children, Duration patience) {
  const SteadyTime deadline = steady_now() + patience;
  while (!children.empty() && steady_now() < deadline) {
    std::this_thread::sleep_for(2ms);
    std::erase_if(children, [](const auto& child) { return waitpid(child.first, nullptr, WNOHANG) != 0; });
  }
}

}  // namespace

Strings network_mounts() {
  const Handle<FILE, endmntent> table(setmntent("/proc/self/mounts", "re"));
  Strings mounts;
  mntent entry{};
  std::array<char, 16384> line{};
  while (table && getmntent_r(table.get(), &entry, line.data(), line.size()) != nullptr) {
    if (is_network_file_system(entry.mnt_type)) mounts.emplace_back(entry.mnt_dir);
  }
  return mounts;
}

// Each folder is asked by a process. A thread that hangs would hold up any later change of our uid.
Strings folders_that_hang(const Strings& folders, Duration patience) {
  std::map<pid_t, std::string> asking;
  for (const auto& folder : folders) {
    const pid_t child = checked(fork(), "cannot start a process");
    if (child == 0) {
      close_descriptors_from(0);
      ask_file_server(folder);
      _exit(0);
    }
    asking[child] = folder;
  }
  await_ends(asking, patience);
  Strings silent;
  for (const auto& [child, folder] : asking) {
    kill(child, SIGKILL);
    silent.push_back(folder);
  }
  await_ends(asking, 200ms);
  return silent;
}

// Its thread asks one folder again and again, until the watch has let go of the probe.
class MountWatch::Probe {
 public:
  // Waits a moment for the first answer, so that no job is held up on a folder that is well.
  static std::shared_ptr<Probe> start(const std::string& folder) {
    auto probe = std::make_shared<Probe>();
    std::thread([folder, weak = std::weak_ptr(probe)] {
      name_this_thread("mount-probe");
      while (ask_once(weak.lock(), folder)) std::this_thread::sleep_for(ask_every);
    }).detach();
    probe->first_answer_.get_future().wait_for(250ms);
    return probe;
  }

  bool has_answered() const { return has_answered_; }
  bool hangs() const { return asked_at_.load() < steady_now() - folder_hangs_after; }

 private:
  static bool ask_once(const std::shared_ptr<Probe>& probe, const std::string& folder) {
    if (!probe) return false;
    probe->asked_at_ = steady_now();
    ask_file_server(folder);
    probe->asked_at_ = SteadyTime::max();
    if (!probe->has_answered_.exchange(true)) probe->first_answer_.set_value();
    return true;
  }

  std::promise<void> first_answer_;
  std::atomic<bool> has_answered_ = false;
  std::atomic<SteadyTime> asked_at_ = SteadyTime::max();  // Of the question that is still open.
};

MountWatch::MountWatch(std::string jobs_folder)
    : jobs_folder_(std::move(jobs_folder)),
      mounts_(network_mounts()),
      ticker_("mount-watch", 1s, [this] { review(); }) {}

std::string MountWatch::obstacle_for(const Job& job) {
  const std::lock_guard lock(mutex_);
  for (const std::string& folder : {job.jobs_folder, innermost_mount_of(job.directory_start, mounts_)}) {
    if (!folder.empty() && holds_up_jobs(folder))
      return fmt::format("{}{}, whose file server does not answer", obstacle_opening, folder);
  }
  return "";
}

bool MountWatch::is_obstacle(std::string_view reason) { return reason.starts_with(obstacle_opening); }

std::map<std::string, bool> MountWatch::answers() const {
  const std::lock_guard lock(mutex_);
  std::map<std::string, bool> all;
  for (const auto& [folder, watched] : watched_) all[folder] = !watched.probe->hangs();
  return all;
}

// With the lock held. Asking keeps the folder watched.
bool MountWatch::holds_up_jobs(const std::string& folder) {
  if (!watched_.contains(folder)) {
    if (watched_.size() == most_watched_folders) return false;
    watched_[folder] = {Probe::start(folder)};
  }
  Watched& watched = watched_.at(folder);
  watched.needed_until = steady_now() + watched_for;
  return !watched.probe->has_answered() || watched.probe->hangs();
}

void MountWatch::review() {
  Strings mounts = network_mounts();
  for (const auto& [folder, is_answering] : answers()) {
    const std::string subject = "reaching the folder " + folder;
    if (is_answering) {
      problems_.worked(subject);
    } else {
      problems_.failed(subject, "its file server does not answer, so jobs that need it wait");
    }
  }
  const std::lock_guard lock(mutex_);
  mounts_ = std::move(mounts);
  holds_up_jobs(jobs_folder_);
  // A folder that hangs stays, so that no second thread comes to hang on it, until its recovery has been
  // logged.
  for (auto& [folder, watched] : watched_) {
    if (watched.probe->hangs()) watched.needed_until = steady_now() + watched_for;
  }
  std::erase_if(watched_, [](const auto& entry) { return entry.second.needed_until < steady_now(); });
}

}  // namespace besd
