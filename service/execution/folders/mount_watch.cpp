#include "service/execution/folders/mount_watch.h"

#include <atomic>
#include <future>

#include <mntent.h>
#include <sys/vfs.h>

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

Strings folders_that_hang(const Strings& folders, Duration patience) {
  std::map<std::string, std::future<void>> answers;
  for (const auto& folder : folders) {
    std::packaged_task<void()> question([folder] { ask_file_server(folder); });
    answers[folder] = question.get_future();
    std::thread(std::move(question)).detach();
  }
  const SteadyTime deadline = steady_now() + patience;
  Strings silent;
  for (const auto& [folder, answer] : answers) {
    if (answer.wait_until(deadline) != std::future_status::ready) silent.push_back(folder);
  }
  return silent;
}

// Its thread asks one folder again and again, until the watch has let go of the probe.
class MountWatch::Probe {
 public:
  static std::shared_ptr<Probe> start(const std::string& folder) {
    auto probe = std::make_shared<Probe>();
    std::thread([folder, weak = std::weak_ptr(probe)] {
      name_this_thread("mount-probe");
      while (ask_once(weak.lock(), folder)) std::this_thread::sleep_for(ask_every);
    }).detach();
    return probe;
  }

  bool hangs() const { return asked_at_.load() < steady_now() - folder_hangs_after; }

 private:
  static bool ask_once(const std::shared_ptr<Probe>& probe, const std::string& folder) {
    if (!probe) return false;
    probe->asked_at_ = steady_now();
    ask_file_server(folder);
    probe->asked_at_ = SteadyTime::max();
    return true;
  }

  std::atomic<SteadyTime> asked_at_ = SteadyTime::max();  // Of the question that is still open.
};

MountWatch::MountWatch(std::string jobs_folder)
    : jobs_folder_(std::move(jobs_folder)), ticker_("mount-watch", 1s, [this] { review(); }) {}

std::string MountWatch::obstacle_for(const Job& job) {
  const std::lock_guard lock(mutex_);
  for (const std::string& folder : {job.jobs_folder, innermost_mount_of(job.directory_start, mounts_)}) {
    if (!folder.empty() && hangs(folder))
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

// With the lock held.
bool MountWatch::hangs(const std::string& folder) {
  if (!watched_.contains(folder)) {
    if (watched_.size() == most_watched_folders) return false;
    watched_[folder] = {Probe::start(folder)};
  }
  Watched& watched = watched_.at(folder);
  watched.needed_until = steady_now() + watched_for;
  return watched.probe->hangs();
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
  hangs(jobs_folder_);
  // A folder that hangs stays, so that no second thread comes to hang on it, until its recovery has been
  // logged.
  for (auto& [folder, watched] : watched_) {
    if (watched.probe->hangs()) watched.needed_until = steady_now() + watched_for;
  }
  std::erase_if(watched_, [](const auto& entry) { return entry.second.needed_until < steady_now(); });
}

}  // namespace besd
