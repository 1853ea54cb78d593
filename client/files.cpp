// These functions move a user's own files to and from a job's folder, through the service.
#include <iostream>

#include <fcntl.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/output.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

constexpr Count upload_piece = 2 << 20;

// One line that counts up on a terminal; elsewhere only its last state.
void show_progress(std::string_view verb, const std::string& name, Count done, Count size) {
  const bool terminal = isatty(STDERR_FILENO) != 0;
  const bool complete = done >= size;
  if (!terminal && !complete) return;
  const Count percent = complete ? 100 : 100 * done / size;
  std::string line;
  if (terminal) line = "\r\x1b[K";  // Erases the line that was shown before.
  line +=
      fmt::format("bes: {} {}: {} of {} ({}%)", verb, printable(name), human_bytes(static_cast<double>(done)),
                  human_bytes(static_cast<double>(size)), percent);
  if (complete) line += '\n';
  std::cerr << line;
}

Strings files_of(RemoteService& service, const std::string& id) {
  const FilePart listing = service.read_file(id, "files", "", 0);
  if (listing.data.size() < listing.size)
    fail("activity {} has too many files to list; name the ones that you want", id);
  const auto names = words(listing.data, std::string_view("\0", 1));
  return {names.begin(), names.end()};
}

// Adds the path of each fetched file to `written`.
void download_into(const Path& folder, RemoteService& service, const std::string& id, const Strings& names,
                   Strings& written) {
  if (names.empty()) say(fmt::format("activity {} has no files; for its output, see: bes logs {}", id, id));
  for (const auto& name : names) {
    if (!stays_inside_folder(name)) fail("{} leads out of the job's folder", in_quotes(name));
    const Path file = (folder / name).lexically_normal();
    download_file(service, id, name, file);
    written.push_back(file.string());
  }
}

}  // namespace

std::string name_in_job(const Path& file) {
  const std::string plain = file.lexically_normal();
  return stays_inside_folder(plain) ? plain : file.filename().string();
}

void upload_file(RemoteService& service, const std::string& id, const Path& file) {
  const Descriptor source = open_file(file, O_RDONLY);
  const Count size = std::filesystem::file_size(file);
  const std::string name = name_in_job(file);
  std::string piece;
  Count offset = 0;
  bool last = false;
  // An empty file is sent too, as one empty piece.
  while (!last) {
    piece.resize(std::min(upload_piece, size - offset));
    const ssize_t count = pread(source.get(), piece.data(), piece.size(), static_cast<off_t>(offset));
    if (count != std::ssize(piece)) fail("{} changed while it was being sent", file.string());
    last = offset + piece.size() == size;
    with_retries([&] { service.write_file(id, name, offset, piece, last); });
    offset += piece.size();
    show_progress("sent", name, offset, size);
  }
}

void download_file(RemoteService& service, const std::string& id, const std::string& name, const Path& file) {
  // Fetched aside, so that a failure leaves an earlier file of that name whole.
  const Path draft = file.string() + ".part";
  Descriptor target;
  Count offset = 0;
  bool more = true;
  while (more) {
    FilePart part;
    with_retries([&] { part = service.read_file(id, "", name, offset); });
    // Nothing is made here until the service has shown that the file exists.
    if (!target) {
      if (file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
      target = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, 0666);
    }
    write_all(target.get(), part.data);
    offset += part.data.size();
    more = offset < part.size && !part.data.empty();
    show_progress("fetched", name, offset, more ? part.size : offset);
  }
  std::filesystem::rename(draft, file);
}

int get_files(const GlobalOptions& global, const Strings& arguments, const Path& folder) {
  RemoteService service(global);
  const bool only_ids = std::ranges::all_of(
      arguments, [](const std::string& text) { return parse_number<ActivityId>(text).has_value(); });
  Strings written;
  if (only_ids) {
    // Names that the user did not choose go into a folder of their own, where they replace nothing else.
    for (const auto& id : arguments)
      download_into(folder / ("activity-" + id), service, id, files_of(service, id), written);
  } else {
    const Strings names(arguments.begin() + 1, arguments.end());
    download_into(folder, service, arguments[0], names, written);
  }
  if (global.json) {
    std::cout << json_text({{"files", written}}) << '\n';
  } else {
    for (const auto& file : written) std::cout << printable(file) << '\n';
  }
  return 0;
}

}  // namespace besd
