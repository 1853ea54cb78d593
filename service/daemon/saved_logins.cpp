#include "service/daemon/saved_logins.h"

#include <iostream>

#include "common/log.h"
#include "service/core/logins/merging.h"
#include "service/core/store/schema.h"
#include "service/protocols/auth/authority.h"

namespace besd {

namespace {

// These files must match the logins.
Strings administrators_files() { return {"admin.password", "admin.key", "admin.crt"}; }
// ca.crt is last, since that file tells whose state folder this is.
Strings authority_files() { return {"server.names", "server.key", "server.crt", "ca.key", "ca.crt"}; }

// As on a new machine where besd has been started once. Such logins say nothing about the backup's.
bool is_of_another_service(const Path& state, const SavedState& saved) {
  const Path certificate = Authority(state).certificate_file();
  try {
    load_certificates(certificate);
    return !saved.files.contains("ca.crt") || read_file(certificate) != saved.files.at("ca.crt");
  } catch (const std::runtime_error&) {
    return false;
  }
}

bool has_sound_logins(const Path& state) {
  const Path file = state / login_database_name;
  return std::filesystem::exists(file) && std::filesystem::file_size(file) > 0 && !find_damage(file);
}

void put_back_file(const Path& state, const std::string& name, const SavedState& saved) {
  if (const auto found = saved.files.find(name); found != saved.files.end()) {
    write_file_atomically(state / name, found->second, name.ends_with(".crt") ? 0644 : 0600);
  } else {
    std::filesystem::remove(state / name);
  }
}

void discard_logins(const Path& state) {
  for (const char* suffix : {"-wal", "-shm", ""})
    std::filesystem::remove(state / (std::string(login_database_name) + suffix));
}

}  // namespace

Strings key_file_names() {
  Strings names = administrators_files();
  std::ranges::copy(authority_files(), std::back_inserter(names));
  return names;
}

bool has_plain_login_files(const Path& state) {
  return std::ranges::any_of(plain_login_files(), [&](const auto& name) {
    std::error_code closed;
    return std::filesystem::is_regular_file(state / name, closed);
  });
}

void upgrade_logins(const Path& state) {
  SavedFiles files;
  for (const auto& name : plain_login_files()) {
    if (std::filesystem::is_regular_file(state / name)) files[name] = read_file(state / name);
  }
  if (files.empty()) return;
  const Path kept = state / "logins-1.1";
  make_folder(kept);
  // The files may be from a spell under version 1.1, or may be strays. Either way the files revoke the logins
  // that they lack.
  if (std::filesystem::exists(state / login_database_name)) {
    const Path copy =
        kept / fmt::format("{}.before-{}", login_database_name, to_milliseconds(current_time()));
    write_file_atomically(copy, snapshot_of_logins(state));
    log_warning(
        "plain files of logins have appeared, and each revokes the logins of its kind that it lacks; to undo "
        "that, stop besd and put {} in the place of {}",
        copy.string(), login_database_name);
  }
  merge_logins(state, files, [&](const std::string& name) {
    return std::chrono::floor<Duration>(
        std::chrono::file_clock::to_sys(std::filesystem::last_write_time(state / name)));
  });

  for (const auto& name : plain_login_files()) {
    if (files.contains(name)) std::filesystem::rename(state / name, kept / name);
    std::filesystem::remove(state / (name + ".lock"));
  }
  sync_folder(state);
  log_info("the logins are now in {}; their plain files are kept in {}", login_database_name, kept.string());
}

void put_back_logins(const Path& state, const SavedState& saved) {
  if (saved.files.empty()) {
    std::cerr << "besd: this backup holds only the store, so the keys and users stay as they are\n";
    return;
  }
  if (!has_sound_logins(state)) discard_logins(state);
  upgrade_logins(state);
  if (is_of_another_service(state, saved)) discard_logins(state);
  const bool keeps_own_logins = std::filesystem::exists(state / login_database_name);
  for (const auto& name : administrators_files()) {
    if (!keeps_own_logins || !std::filesystem::exists(state / name)) put_back_file(state, name, saved);
  }
  // Plain files were read a moment before the store was copied.
  if (merge_logins(state, saved.files, [&](const std::string& /*name*/) { return saved.taken - 1s; })) {
    std::cerr << fmt::format(
        "besd: the backup has brought logins or revocations that this folder lacked, so the folder may lack "
        "later changes too; repeat any change or revocation since {}\n",
        format_time(saved.taken));
  }
  for (const auto& name : authority_files()) put_back_file(state, name, saved);
}

}  // namespace besd
