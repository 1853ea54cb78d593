#include "service/daemon/saved_logins.h"

#include <iostream>
#include <set>

#include "common/bytes.h"
#include "common/record_file.h"
#include "service/core/tokens/token_file.h"
#include "service/protocols/auth/authority.h"
#include "service/protocols/auth/passwords.h"

namespace besd {

namespace {

// A line of a file of logins.
struct LoginLine {
  std::string identity;  // Equal for two lines that let in the same secret with the same rights.
  std::string name;      // For the operator.
  std::optional<Time> created;
};

LoginLine user_line(const Strings& fields) { return {join(fields, "\t"), fields.front()}; }

LoginLine certificate_line(const Strings& fields) {
  return {first_serial_of(upper(fields.front())) + fields.at(1), fields.back()};
}

LoginLine token_line(const Strings& fields) {
  const AccessToken token = token_in(fields, "tokens").token;
  return {join(fields, "\t"), fmt::format("{} of {}", token.id, token.owner.name), token.created};
}

// Files that must match each other. The last one decides whether they are replaced, so it is written last.
struct LoginFiles {
  Strings names;
  void (*read)(const Path& state);  // Throws if they are damaged.
  LoginLine (*line)(const Strings& fields);

  const std::string& name() const { return names.back(); }
  std::string marks_name() const { return name() + ".backups"; }
};

std::vector<LoginFiles> revocable_logins() {
  return {{{"admin.password", "users"}, [](const Path& state) { UserFile(state).load(); }, user_line},
          {{"admin.key", "admin.crt", "certificate-dates", "certificates"},
           [](const Path& state) { CertificateRegister(state).list(); },
           certificate_line},
          {{"tokens"}, [](const Path& state) { TokenFile(state).unexpired(); }, token_line}};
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
    return std::filesystem::exists(state / files.name());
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

Strings lines_in(const std::string& text) {
  Strings all;
  for (const auto line : lines(text)) {
    if (!trim(line).empty()) all.emplace_back(line);
  }
  return all;
}

// A mark is a name for the backup, a space, and this digest of the logins that it saved.
std::string digest_of_logins(const std::string& content) { return sha256_hex(content).substr(0, 16); }

// Version 1.1 left no marks. Its backup gets one only when it is restored.
constexpr std::string_view unmarked_backup = "unmarked-";

Strings marks_in_folder(const Path& state, const LoginFiles& files) {
  return lines_in(try_read_file(state / files.marks_name()).value_or(""));
}

// The last is the backup's own.
Strings marks_in_backup(const SavedState& saved, const LoginFiles& files) {
  Strings marks = lines_in(saved_content(saved, files.marks_name()).value_or(""));
  if (marks.empty()) {
    marks.push_back(fmt::format("{}{} {}", unmarked_backup, to_milliseconds(saved.taken),
                                digest_of_logins(saved_content(saved, files.name()).value_or(""))));
  }
  return marks;
}

void write_marks(const Path& state, const LoginFiles& files, const Strings& marks) {
  write_file_atomically(state / files.marks_name(), join(marks, "\n") + "\n");
}

// How the folder's logins stand to the backup's.
enum class Descent { same, later, earlier, diverged };

Descent descent_of(const Path& state, const LoginFiles& files, const SavedState& saved) {
  const std::string content = read_file(state / files.name());
  const bool is_older = std::filesystem::last_write_time(state / files.name()) < time_of_saved_files(saved);
  const Strings own_marks = marks_in_folder(state, files);
  const Strings saved_marks = marks_in_backup(saved, files);
  const auto is_unmarked = [](const std::string& mark) { return mark.starts_with(unmarked_backup); };

  // An unmarked backup lies in the folder's past, unless the restore of another such backup has cut that off.
  const bool has_mark = contains(own_marks, saved_marks.back()) ||
                        (is_unmarked(saved_marks.back()) && std::ranges::none_of(own_marks, is_unmarked));
  if (has_mark && !is_older) return Descent::later;
  // If it differs, somebody has put an old file there.
  if (has_mark) return content == saved_content(saved, files.name()) ? Descent::same : Descent::earlier;

  if (own_marks.empty() || !own_marks.back().ends_with(digest_of_logins(content))) return Descent::diverged;
  // The logins are still those of the folder's last mark.
  const bool is_in_backups_past =
      is_unmarked(saved_marks.back()) ? is_older : contains(saved_marks, own_marks.back());
  return is_in_backups_past ? Descent::earlier : Descent::diverged;
}

Records records_in(const std::string& text) {
  Records records;
  for (const std::string& line : lines_in(text)) {
    const auto fields = split(line, "\t");
    records.emplace_back(fields.begin(), fields.end());
  }
  return records;
}

// By identity. A damaged line lets nobody in, and must not keep the restore from being completed.
std::map<std::string, std::string> names_in_backup(const SavedState& saved, const LoginFiles& files) {
  std::map<std::string, std::string> names;
  for (const Strings& record : records_in(saved_content(saved, files.name()).value_or(""))) {
    try {
      const LoginLine line = files.line(record);
      names[line.identity] = line.name;
    } catch (const std::exception&) {
      continue;
    }
  }
  return names;
}

// A login that only one side has may have been revoked by the other, unless it is newer than the backup.
void keep_common_logins(const Path& state, const LoginFiles& files, const SavedState& saved) {
  const auto in_backup = names_in_backup(saved, files);
  auto left_out = in_backup;
  Records kept;
  for (const Strings& record : records_in(read_file(state / files.name()))) {
    const LoginLine line = files.line(record);
    if (in_backup.contains(line.identity) || line.created > saved.taken) {
      kept.push_back(record);
      left_out.erase(line.identity);
    } else {
      left_out[line.identity] = line.name;
    }
  }
  std::set<std::string> names;
  for (const auto& [identity, name] : left_out) names.insert(printable(name));
  if (!names.empty()) {
    std::cerr << fmt::format(
        "besd: this folder and the backup each have their own history of {}. These may have been revoked "
        "in one of them, so they no longer work; make anew those that you want: {}\n",
        files.name(), join(Strings(names.begin(), names.end()), ", "));
  }
  write_records(state / files.name(), kept);

  Strings marks = marks_in_folder(state, files);
  const std::set<std::string> known(marks.begin(), marks.end());
  for (const std::string& mark : marks_in_backup(saved, files)) {
    if (!known.contains(mark)) marks.push_back(mark);
  }
  write_marks(state, files, marks);
}

void take_logins_of_backup(const Path& state, const LoginFiles& files, const SavedState& saved) {
  if (saved.files.contains(files.name()) || std::filesystem::exists(state / files.name())) {
    std::cerr << fmt::format(
        "besd: the {} are as they were at the backup, since this folder has no later record of them; "
        "repeat any change or revocation since {}\n",
        files.name(), format_time(saved.taken));
  }
  // The logins go first, so that no interruption leaves them beside marks that are not theirs.
  std::filesystem::remove(state / files.name());
  write_marks(state, files, marks_in_backup(saved, files));
  put_back_files(state, files.names, saved);
}

}  // namespace

Strings login_file_names() {
  Strings names = authority_files();
  for (const LoginFiles& files : revocable_logins()) {
    names.insert(names.end(), files.names.begin(), files.names.end());
    names.push_back(files.marks_name());
  }
  return names;
}

void mark_logins_as_saved(const Path& state, SavedFiles& files) {
  const std::string backup_name = random_token().substr(0, 16);
  for (const LoginFiles& logins : revocable_logins()) {
    const std::string content = files.contains(logins.name()) ? files[logins.name()] : "";
    const std::string mark = backup_name + " " + digest_of_logins(content);
    files[logins.marks_name()] += mark + "\n";
    try {
      change_records(state / logins.marks_name(), 1, [&](Records& marks) { marks.push_back({mark}); });
    } catch (const std::runtime_error& error) {
      // A full disk must not stand in the way of a backup.
      std::cerr << fmt::format("besd: {}; so a restore of this backup may drop {} that are newer than it\n",
                               error.what(), logins.name());
    }
  }
}

void put_back_logins(const Path& state, const SavedState& saved) {
  if (saved.files.empty()) {
    std::cerr << "besd: this backup holds only the store, so the keys and users stay as they are\n";
    return;
  }
  const bool is_same_service = !is_of_another_service(state, saved);
  for (const LoginFiles& files : revocable_logins()) {
    const bool is_known = is_same_service && are_readable(state, files);
    switch (is_known ? descent_of(state, files, saved) : Descent::earlier) {
      case Descent::same:
        put_back_files(state, files.names, saved);  // For those beside the logins, which may be missing.
        break;
      case Descent::later:
        if (read_file(state / files.name()) != saved_content(saved, files.name()))
          std::cerr << fmt::format("besd: the {} have changed since the backup, and stay as they are\n",
                                   files.name());
        break;
      case Descent::earlier:
        take_logins_of_backup(state, files, saved);
        break;
      case Descent::diverged:
        keep_common_logins(state, files, saved);
        break;
    }
  }
  put_back_files(state, authority_files(), saved);
}

}  // namespace besd
