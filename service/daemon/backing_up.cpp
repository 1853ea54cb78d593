// besd backup and besd restore.
#include "service/daemon/backing_up.h"

#include <iostream>

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/core/logins/login_database.h"
#include "service/core/logins/merging.h"
#include "service/core/store/backup.h"
#include "service/core/store/schema.h"
#include "service/daemon/commands.h"
#include "service/daemon/saved_logins.h"
#include "service/daemon/state_folder.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

Path draft_of_restore(const Settings& settings) { return settings.store_file().string() + ".new"; }
Path restored_store(const Settings& settings) { return settings.store_file().string() + ".restored"; }
Path draft_of_kept_state(const Settings& settings) { return settings.state / "before-restore.new"; }

// SQLite would apply these logs to any later file of the same name.
void remove_logs_of(const Path& database) {
  for (const char* suffix : {"-wal", "-shm", "-journal"}) fs::remove(database.string() + suffix);
}

void remove_drafts(const Settings& settings) {
  remove_logs_of(draft_of_restore(settings));
  fs::remove(draft_of_restore(settings));
  fs::remove_all(draft_of_kept_state(settings));
}

void copy_to(const Descriptor& source, const Path& file) {
  const Descriptor target = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
  while (checked(sendfile(target.get(), source.get(), nullptr, 1 << 30), "cannot copy it to", file.native()) >
         0) {
  }
  checked(fsync(target.get()), "cannot write", file.native());
}

// Keeps the files by hard links, so that the state folder is never without a store. The logins are changed in
// place, so their database is copied.
void keep_present_state(const Settings& settings) {
  Strings names = key_file_names();
  std::ranges::copy(plain_login_files(), std::back_inserter(names));
  names.insert(names.end(), {"besd.db", "besd.db-wal", "logins.db", "logins.db-wal"});
  std::erase_if(names, [&](const std::string& name) { return !fs::is_regular_file(settings.state / name); });
  if (names.empty()) return;
  const Path kept = draft_of_kept_state(settings);
  make_folder(kept);
  for (const auto& name : names) {
    if (name.starts_with(login_database_name)) {
      copy_to(open_file(settings.state / name, O_RDONLY), kept / name);
    } else {
      fs::create_hard_link(settings.state / name, kept / name);
    }
  }
  sync_folder(kept);
}

void number_kept_state(const Settings& settings) {
  if (!fs::exists(draft_of_kept_state(settings))) return;
  Path kept;
  for (int number = 1; kept.empty() || fs::exists(kept); ++number)
    kept = settings.state / fmt::format("before-restore-{}", number);
  fs::rename(draft_of_kept_state(settings), kept);
  std::cerr << fmt::format("besd: what the restore replaces is kept in {}\n", kept.string());
}

void report_activities(const RestoreCounts& counts) {
  if (!counts.newer) {
    std::cerr << "besd: with no readable store, any jobs that are newer than the backup are forgotten, and "
                 "so are their submit keys\n";
  } else {
    if (counts.newer->kept > 0)
      std::cerr << fmt::format("besd: {} jobs that are newer than the backup are kept\n", counts.newer->kept);
    if (counts.newer->forgotten > 0) {
      std::cerr << fmt::format(
          "besd: {} jobs of the replaced store do not fit the backup's history, and are forgotten\n",
          counts.newer->forgotten);
    }
  }
  if (counts.unaccounted_for > 0) {
    std::cerr << fmt::format(
        "besd: no readable store tells what became of {} unfinished jobs; those that wait come back "
        "held, for their owners to release or cancel, or are lost if no job folder shows whether they have "
        "run\n",
        counts.unaccounted_for);
  }
}

}  // namespace

void back_up(const Settings& settings, const Path& backup) {
  if (fs::exists(restored_store(settings)))
    fail("a restore in {} has not been completed; start besd, which completes it", settings.state.string());
  SavedFiles files;
  for (const std::string& name : key_file_names()) {
    if (fs::exists(settings.state / name)) files[name] = read_file(settings.state / name);
  }
  if (fs::exists(settings.store_file())) {
    const ActAsStateOwner owner(settings);
    const Path logins = settings.state / login_database_name;
    if (const auto damage = fs::exists(logins) ? find_damage(logins) : std::nullopt)
      fail("{} is damaged, so no backup was made: {}; restore an earlier backup", logins.string(), *damage);
    files[login_database_name] = snapshot_of_logins(settings.state);
  }
  write_backup(settings.store_file(), files, backup);
}

void restore(const Settings& settings, const Path& backup) {
  // Opened first, since the state folder's owner may not be able to read the backup.
  const Descriptor source = open_file(backup, O_RDONLY);
  const ActAsStateOwner owner(settings);
  const Descriptor lock = claim_state_folder(settings);
  const Path copy = draft_of_restore(settings);
  RestoreCounts counts;
  try {
    copy_to(source, copy);
    counts = prepare_restore(copy, settings.store_file());
    require_sound_logins(saved_state_in(copy).files);
    keep_present_state(settings);
  } catch (const std::exception& error) {
    remove_drafts(settings);
    fail("{} cannot be restored, and nothing was changed: {}", backup.string(), error.what());
  }

  fs::rename(copy, restored_store(settings));
  sync_folder(settings.state);
  complete_restore(settings);
  report_activities(counts);
  std::cerr << fmt::format("besd: restored {} in {}; start the service\n", backup.string(),
                           settings.state.string());
}

void complete_restore(const Settings& settings) {
  const Path restored = restored_store(settings);
  if (!fs::exists(restored)) return remove_drafts(settings);
  number_kept_state(settings);
  put_back_logins(settings.state, saved_state_in(restored));
  remove_logs_of(settings.store_file());
  sync_folder(settings.state);
  fs::rename(restored, settings.store_file());
  sync_folder(settings.state);
}

}  // namespace besd
