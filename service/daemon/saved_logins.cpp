#include "service/daemon/saved_logins.h"

#include <iostream>

#include "service/core/tokens/token_file.h"
#include "service/protocols/auth/authority.h"
#include "service/protocols/auth/passwords.h"

namespace besd {

namespace {

// Files that must match each other. The last one decides whether they are replaced, so it is written last.
struct LoginFiles {
  Strings names;
  void (*read)(const Path& state);  // Throws if they are damaged.
};

std::vector<LoginFiles> revocable_logins() {
  return {{{"admin.password", "users"}, [](const Path& state) { UserFile(state).load(); }},
          {{"admin.key", "admin.crt", "certificate-dates", "certificates"},
           [](const Path& state) { CertificateRegister(state).list(); }},
          {{"tokens"}, [](const Path& state) { TokenFile(state).unexpired(); }}};
}

Strings authority_files() { return {"server.names", "server.key", "server.crt", "ca.key", "ca.crt"}; }

std::optional<std::string> saved_content(const SavedState& saved, const std::string& name) {
  const auto found = saved.files.find(name);
  if (found == saved.files.end()) return std::nullopt;
  return found->second;
}

// A second early, since files' times are coarse and the files were read before the store.
std::filesystem::file_time_type time_of_saved_files(const SavedState& saved) {
  return std::chrono::file_clock::from_sys(saved.taken - 1s);
}

// As on a new machine where besd has been started once. Its logins say nothing about the backup's.
bool is_of_another_service(const Path& state, const SavedState& saved) {
  const Path certificate = Authority(state).certificate_file();
  try {
    load_certificates(certificate);
    return read_file(certificate) != saved_content(saved, "ca.crt");
  } catch (const std::runtime_error&) {
    return false;
  }
}

bool are_readable(const Path& state, const LoginFiles& files) {
  try {
    files.read(state);
    return std::filesystem::exists(state / files.names.back());
  } catch (const std::runtime_error&) {
    return false;
  }
}

void put_back_files(const Path& state, const Strings& names, const SavedState& saved) {
  for (const std::string& name : names) {
    const auto content = saved_content(saved, name);
    if (!content) {
      std::filesystem::remove(state / name);
      continue;
    }
    write_file_atomically(state / name, *content, name.ends_with(".crt") ? 0644 : 0600);
    // So that the restore of a later backup does not take the file for a newer one.
    std::filesystem::last_write_time(state / name, time_of_saved_files(saved));
  }
}

}  // namespace

Strings login_file_names() {
  Strings names = authority_files();
  for (const LoginFiles& files : revocable_logins())
    names.insert(names.end(), files.names.begin(), files.names.end());
  return names;
}

void put_back_logins(const Path& state, const SavedState& saved) {
  if (saved.files.empty()) {
    std::cerr << "besd: this backup holds only the store, so the keys and users stay as they are\n";
    return;
  }
  const bool is_same_service = !is_of_another_service(state, saved);
  for (const LoginFiles& files : revocable_logins()) {
    const std::string& name = files.names.back();
    const bool is_known = is_same_service && are_readable(state, files);
    if (is_known && std::filesystem::last_write_time(state / name) >= time_of_saved_files(saved)) {
      if (read_file(state / name) != saved_content(saved, name))
        std::cerr << fmt::format("besd: the {} have changed since the backup, and stay as they are\n", name);
      continue;
    }
    put_back_files(state, files.names, saved);
    if (!is_known && saved.files.contains(name)) {
      std::cerr << fmt::format(
          "besd: the {} are as they were at the backup, since this folder has no later record of them; "
          "repeat any change or revocation since {}\n",
          name, format_time(saved.taken));
    }
  }
  put_back_files(state, authority_files(), saved);
}

}  // namespace besd
