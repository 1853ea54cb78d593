// besd backup and besd restore.
#include <iostream>

#include <fcntl.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/core/store/backup.h"
#include "service/daemon/commands.h"
#include "service/daemon/state_folder.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// Every file of the state folder that logins depend on. Staging passwords are left out on purpose.
constexpr std::array saved_names{"ca.crt",     "ca.key",       "certificates",   "users",
                                 "admin.crt",  "admin.key",    "admin.password", "server.crt",
                                 "server.key", "server.names", "tokens",         "certificate-dates"};

void copy_to(const Descriptor& source, const Path& file) {
  const Descriptor target = open_file(file, O_WRONLY | O_CREAT | O_TRUNC);
  while (checked(sendfile(target.get(), source.get(), nullptr, 1 << 30), "cannot copy it to", file.native()) >
         0) {
  }
  checked(fsync(target.get()), "cannot write", file.native());
}

// By second names, so that the state folder is never without a store. Empty if there was nothing to keep.
Path keep_present_state(const Settings& settings) {
  Strings names{"besd.db", "besd.db-wal"};
  names.insert(names.end(), saved_names.begin(), saved_names.end());
  std::erase_if(names, [&](const std::string& name) { return !fs::exists(settings.state / name); });
  if (names.empty()) return {};
  Path kept;
  for (int number = 1; kept.empty() || fs::exists(kept); ++number)
    kept = settings.state / fmt::format("before-restore-{}", number);
  make_folder(kept);
  for (const auto& name : names) fs::create_hard_link(settings.state / name, kept / name);
  sync_folder(kept);
  return kept;
}

void put_back_files(const Settings& settings, const SavedFiles& files) {
  if (files.empty()) {
    std::cerr << "besd: this backup holds only the store, so the keys and users stay as they are\n";
    return;
  }
  for (const std::string name : saved_names) {
    const Path file = settings.state / name;
    const auto saved = files.find(name);
    const std::string then = saved != files.end() ? saved->second : "";
    const bool decides_access = name == "users" || name == "certificates" || name == "tokens";
    if (decides_access && try_read_file(file).value_or(then) != then) {
      std::cerr << fmt::format(
          "besd: the {} have changed since the backup; add, remove or revoke those again\n", name);
    }
    if (saved == files.end()) {
      fs::remove(file);
      continue;
    }
    write_file_atomically(file, saved->second, name.ends_with(".crt") ? 0644 : 0600);
  }
}

}  // namespace

void back_up(const Settings& settings, const Path& backup) {
  SavedFiles files;
  for (const char* name : saved_names) {
    if (fs::exists(settings.state / name)) files[name] = read_file(settings.state / name);
  }
  write_backup(settings.store_file(), files, backup);
}

void restore(const Settings& settings, const Path& backup) {
  // Opened first, since the state folder's owner may not be able to read it.
  const Descriptor source = open_file(backup, O_RDONLY);
  const ActAsStateOwner owner(settings);
  const Descriptor lock = claim_state_folder(settings);
  const Path store = settings.store_file();
  const Path copy = store.string() + ".new";
  SavedFiles files;
  try {
    copy_to(source, copy);
    files = prepare_restore(copy, store);
  } catch (const std::exception& error) {
    fs::remove(copy);
    fail("{} cannot be restored, and nothing was changed: {}", backup.string(), error.what());
  }

  const Path kept = keep_present_state(settings);
  put_back_files(settings, files);
  // The old log would be taken for the new store's.
  for (const char* suffix : {"-wal", "-shm"}) fs::remove(store.string() + suffix);
  fs::rename(copy, store);
  sync_folder(settings.state);
  std::cerr << fmt::format("besd: restored {} in {}; start the service\n", backup.string(),
                           settings.state.string());
  if (!kept.empty()) std::cerr << fmt::format("besd: what it replaced is in {}\n", kept.string());
}

}  // namespace besd
