#include "client/inputs.h"

#include <set>

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/interrupt.h"
#include "client/output.h"
#include "client/packing.h"
#include "client/sending.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/file_state.h"
#include "common/path_pattern.h"
#include "service/model/activity/job_folder.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// The digest is made of the pieces' own, so a change here would spoil every submit key.
constexpr Count digest_piece = 2 << 20;
constexpr Count goes_singly_from = 1 << 20;
constexpr size_t most_named_singly = 100;
// An archive is held in memory, and starts again if its connection breaks in a later command.
constexpr Count largest_archive = 64 << 20;
constexpr Count bytes_for_each_member = 2048;

std::string archive_name(size_t number) { return fmt::format(".bes-archive-{}", number); }

Path without_last_slash(const Path& path) {
  const Path plain = path.lexically_normal();
  return plain.has_filename() || !plain.has_relative_path() ? plain : plain.parent_path();
}

Strings files_named(const std::string& argument) {
  Strings links;
  Strings files = PathPattern(argument).matches_in(".", &links);
  for (const auto& link : links)
    say(fmt::format("{} was not looked for in {}, which is a link", in_quotes(argument), in_quotes(link)));
  if (argument.empty() || files.empty())
    fail("--in {}: it is not a readable file or folder, and matches none", printable(argument));
  return files;
}

std::string upload_parameters(const Path& file, bool replaces) {
  const auto mode = static_cast<unsigned>(fs::status(file).permissions() & fs::perms::all);
  return fmt::format("?mode={:o}&modified={}&replace={}", mode,
                     FileTime::of(fs::canonical(file)).value().text(), replaces);
}

Descriptor memory_file() {
  return Descriptor(checked(memfd_create("bes", MFD_CLOEXEC), "cannot keep a file in memory"));
}

std::string digest_with_file(std::string digest, const Path& file) {
  const Descriptor source = open_file(file, O_RDONLY);
  const Count size = fs::file_size(file);
  std::string piece;
  // An empty file is one empty piece.
  for (Count offset = 0; offset == 0 || offset < size; offset += digest_piece) {
    throw_if_interrupted();
    piece.resize(std::min(digest_piece, size - offset));
    piece.resize(checked(pread(source.get(), piece.data(), piece.size(), static_cast<off_t>(offset)),
                         "cannot read", file.native()));
    digest = sha256_hex(digest + sha256_hex(piece));
  }
  return digest;
}

}  // namespace

std::string name_in_job(const Path& file) {
  const Path plain = without_last_slash(file);
  if (plain == "." || stays_inside_folder(plain.native())) return plain;
  return without_last_slash(fs::absolute(plain)).filename();
}

Inputs::Inputs(const Strings& arguments, const std::string& standard_input) {
  // Files come first, so that a named file still counts as named when its folder is given too.
  Strings in_order = arguments;
  std::ranges::stable_partition(in_order,
                                [](const std::string& argument) { return fs::is_regular_file(argument); });
  for (const auto& argument : in_order) {
    const Strings files = files_named(argument);
    const bool is_one_of_many = files.front() != argument || arguments.size() > most_named_singly;
    for (const auto& file : files) add_named(file, is_one_of_many);
  }
  add_links();
  // Last, since a folder's mode may forbid putting anything into the folder, and each new entry changes the
  // folder's time.
  for (const auto& [base, member] : folders_) add_member(base, member, 0);
  add_private_folders();
  if (standard_input.empty()) return;

  Path file = standard_input;
  if (standard_input == "-" || !fs::is_regular_file(file)) {
    piped_ = memory_file();
    write_all(piped_.get(), standard_input == "-" ? read_all(STDIN_FILENO) : read_file(file));
    file = fmt::format("/proc/self/fd/{}", piped_.get());
  }
  take_name(standard_input_name, fs::is_symlink(file) && !piped_ ? fs::canonical(file) : file);
  singles_.emplace_back(standard_input_name);
}

void Inputs::add_named(const Path& argument, bool is_one_of_many) {
  const std::string name = name_in_job(argument);
  const bool keeps_its_path = name == without_last_slash(argument);
  const Path base = keeps_its_path ? Path(".") : without_last_slash(fs::absolute(argument)).parent_path();
  const bool is_usable = fs::is_directory(argument) || fs::is_regular_file(argument);
  if (name.empty() || access(argument.c_str(), R_OK) != 0 || !is_usable)
    fail("--in {}: it is not a readable file or folder", printable(argument.native()));
  if (is_one_of_many && fs::is_symlink(argument) && !fs::is_directory(argument)) {
    links_to_files_.emplace_back(base, name);
    return;
  }
  if (name != ".") add_entry(base, name, !is_one_of_many);
  if (!fs::is_directory(argument)) return;
  for (const auto& entry : fs::recursive_directory_iterator(base / name)) {
    const Path inner = entry.path().lexically_normal().lexically_relative(base);
    if (entry.is_symlink()) {
      links_.emplace_back(base, inner);
    } else {
      add_entry(base, inner, false);
    }
  }
}

void Inputs::add_entry(const Path& base, const std::string& name, bool is_named) {
  const Path file = (base / name).lexically_normal();
  if (const auto known = all_.find(name); known != all_.end() && known->second.file == file) return;
  if (fs::is_directory(file)) {
    if (access(file.c_str(), R_OK | X_OK) != 0)
      fail("--in {}: it is not a readable folder", printable(file.native()));
    take_name(name, file);
    // The dot leads through a link that was named.
    folders_.emplace_back(base, name + "/.");
  } else if (fs::is_regular_file(file)) {
    add_file(base, name, is_named);
  } else {
    say(fmt::format("left out {}: it is not a file, a folder or a link", in_quotes(file.native())));
  }
}

// Call once all other inputs are known, since a link's target may be in a later argument.
void Inputs::add_links() {
  std::map<Path, std::string> names;  // In the job, by the place here.
  for (const auto& [name, input] : all_) names[input.file] = name;
  for (const auto& [base, name] : links_to_files_) names[(base / name).lexically_normal()] = name;
  for (const auto& [base, name] : links_) names[(base / name).lexically_normal()] = name;

  for (const auto& [base, name] : links_) {
    const Path link = (base / name).lexically_normal();
    if (const auto known = all_.find(name); known != all_.end() && known->second.file == link) continue;
    const Path target = fs::read_symlink(link);
    const Path in_job = without_last_slash(Path(name).parent_path() / target);
    const auto sent = names.find(without_last_slash(base / in_job));
    const bool is_target_sent = target.is_relative() && sent != names.end() && sent->second == in_job;
    std::error_code broken;
    if (!is_target_sent && fs::is_regular_file(link, broken)) {
      links_to_files_.emplace_back(base, name);
      continue;
    }
    if (!is_target_sent && in_job != ".") {
      const std::string cure =
          fs::is_directory(link, broken) ? "; to send what it holds, name it with --in" : "";
      say(fmt::format("{} goes as a link to {}, which is not sent{}", in_quotes(link.native()),
                      in_quotes(target.native()), cure));
    }
    take_name(name, link).stays_link = true;
    add_member(base, name, 0);
  }
  // Added together, since links to files need an archive of their own.
  for (const auto& [base, name] : links_to_files_) add_entry(base, name, false);
}

// Where files come before their folder does, a private folder is also sent ahead of the files. The folder
// would otherwise be open to others meanwhile.
void Inputs::add_private_folders() {
  first_early_archive_ = archives_.size();
  if (singles_.empty() && archives_.size() == 1) return;
  for (const auto& [base, member] : folders_) {
    const fs::perms mode = fs::status(base / member).permissions();
    const bool is_private = (mode & fs::perms::others_exec) == fs::perms::none;
    if (!is_private || (mode & fs::perms::owner_write) == fs::perms::none) continue;
    if (archives_.size() == first_early_archive_ || archives_.back().base != base)
      archives_.push_back({base});
    archives_.back().members.push_back(member);
  }
}

void Inputs::add_file(const Path& base, const std::string& name, bool is_named) {
  const Path file = (base / name).lexically_normal();
  if (access(file.c_str(), R_OK) != 0) fail("--in {}: it is not a readable file", printable(file.native()));
  take_name(name, file).is_named = is_named;
  const Count size = fs::file_size(file);
  if ((is_named || size >= goes_singly_from) && is_plain_name(name)) {
    singles_.push_back(name);
  } else {
    add_member(base, name, size, fs::is_symlink(file));
  }
}

void Inputs::add_member(const Path& base, const std::string& member, Count bytes, bool follows_link) {
  const Archive* last = archives_.empty() ? nullptr : &archives_.back();
  const bool is_alike = last != nullptr && last->base == base && last->follows_links == follows_link;
  if (!is_alike || last->bytes >= largest_archive) archives_.push_back({base, follows_link});
  archives_.back().members.push_back(member);
  archives_.back().bytes += bytes + bytes_for_each_member;
}

Inputs::Input& Inputs::take_name(const std::string& name, const Path& file) {
  const auto [input, is_new] = all_.emplace(name, Input{file, file_stamp(file)});
  if (!is_new) fail("--in {}: another file is also called {}", file.string(), name);
  return input->second;
}

Awaited Inputs::awaited() const {
  Awaited names{singles_};
  for (size_t number = 0; number < archives_.size(); ++number) names.archives.push_back(archive_name(number));
  return names;
}

std::string Inputs::digest() const {
  std::string digest;
  for (const auto& [name, input] : all_) {
    digest = sha256_hex(digest + name);
    if (input.stays_link) {
      digest = sha256_hex(digest + " link " + fs::read_symlink(input.file).native());
    } else if (!fs::is_directory(input.file)) {
      digest = digest_with_file(std::move(digest), input.file);
    }
  }
  return digest;
}

void Inputs::upload(RemoteService& service, const Submitted& submitted) const {
  const std::set<std::string> to_come(submitted.awaited_files.begin(), submitted.awaited_files.end());
  const auto send_archives = [&](size_t first, size_t end) {
    for (size_t number = first; number < end; ++number) {
      if (to_come.contains(archive_name(number))) send_archive(service, submitted.id, number);
    }
  };
  send_archives(first_early_archive_, archives_.size());
  for (const auto& name : singles_) {
    if (!to_come.contains(name)) continue;
    const Input& input = all_.at(name);
    const auto check = [&input] {
      if (file_stamp(input.file) != input.stamp)
        fail("{} changed while it was being sent", input.file.string());
    };
    check();
    const Descriptor source = open_file(input.file, O_RDONLY);
    const bool is_stdin = name == standard_input_name;
    // A repeated key has shown that the contents are the same.
    send_file(
        service, submitted.id,
        {name, is_stdin ? "the standard input" : name, source.get(),
         is_stdin ? "?mode=600" : upload_parameters(input.file, input.is_named), check, submitted.is_repeat});
  }
  send_archives(0, first_early_archive_);
}

void Inputs::send_archive(RemoteService& service, const std::string& id, size_t number) const {
  const Archive& archive = archives_[number];
  const Descriptor source = memory_file();
  pack_archive(source.get(), archive.base, archive.members, archive.follows_links);
  for (const auto& member : archive.members) {
    const auto input = all_.find(member);
    if (input != all_.end() && !input->second.stays_link &&
        file_stamp(input->second.file) != input->second.stamp)
      fail("{} changed while it was being sent", input->second.file.string());
  }
  send_file(
      service, id,
      {archive_name(number), fmt::format("{} files and folders", archive.members.size()), source.get()});
}

}  // namespace besd
