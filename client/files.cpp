// Moving a user's own files through the service.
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
  if (!terminal && done < size) return;
  std::cerr << fmt::format("{}bes: {} {}: {} of {} ({}%){}", terminal ? "\r\x1b[K" : "", verb,
                           printable(name), human_bytes(static_cast<double>(done)),
                           human_bytes(static_cast<double>(size)), done >= size ? 100 : 100 * done / size,
                           done >= size ? "\n" : "");
}

Strings files_of(RemoteService& service, const std::string& id) {
  const FilePart listing = service.read_file(id, "files", "", 0);
  if (listing.data.size() < listing.size)
    fail("activity {} has too many files to list; name the ones that you want", id);
  const auto names = words(listing.data, std::string_view("\0", 1));
  return {names.begin(), names.end()};
}

}  // namespace

std::string name_in_job(const Path& file) {
  const std::string plain = file.lexically_normal();
  return stays_inside_folder(plain) ? plain : file.filename().string();
}

void upload_file(RemoteService& service, const std::string& id, const Path& file) {
  const Descriptor source = open_file(file, O_RDONLY);
  const Count size = std::filesystem::file_size(file);
  std::string piece;
  for (Count offset = 0, sent = 0; sent == 0 || offset < size; ++sent) {
    piece.resize(std::min(upload_piece, size - offset));
    if (pread(source.get(), piece.data(), piece.size(), static_cast<off_t>(offset)) != std::ssize(piece))
      fail("{} changed while it was being sent", file.string());
    with_retries(
        [&] { service.write_file(id, name_in_job(file), offset, piece, offset + piece.size() == size); });
    offset += piece.size();
    show_progress("sent", name_in_job(file), offset, size);
  }
}

void download_file(RemoteService& service, const std::string& id, const std::string& name, const Path& file) {
  // Fetched aside, so that a failure leaves an earlier file of that name whole.
  const Path draft = file.string() + ".part";
  Descriptor target;
  Count offset = 0;
  for (bool more = true; more;) {
    FilePart part;
    with_retries([&] { part = service.read_file(id, "", name, offset); });
    if (!target && file.has_parent_path()) std::filesystem::create_directories(file.parent_path());
    if (!target) target = open_file(draft, O_WRONLY | O_CREAT | O_TRUNC, 0666);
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
  for (const auto& id : only_ids ? arguments : Strings{arguments[0]}) {
    // Names that the user did not choose go into a folder of their own, where they replace nothing else.
    const Path place = only_ids ? folder / ("activity-" + id) : folder;
    const Strings names = only_ids ? files_of(service, id) : Strings(arguments.begin() + 1, arguments.end());
    if (names.empty()) say(fmt::format("activity {} has no files; for its output, see: bes logs {}", id, id));
    for (const auto& name : names) {
      if (!stays_inside_folder(name)) fail("{} leads out of the job's folder", in_quotes(name));
      download_file(service, id, name, written.emplace_back((place / name).lexically_normal()));
    }
  }
  if (global.json) std::cout << json_text({{"files", written}}) << '\n';
  for (const auto& file : global.json ? Strings{} : written) std::cout << printable(file) << '\n';
  return 0;
}

}  // namespace besd
