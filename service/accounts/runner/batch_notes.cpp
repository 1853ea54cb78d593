// The claim in a batch job's folder. Whoever makes the folder "claim" first decides whether the job runs:
// its script, or the service by closing the folder.
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/operations.h"

namespace besd {

namespace {

constexpr size_t longest_notes = 4096;

void close_if_unclaimed(const Path& folder, const std::string& note) {
  if (std::filesystem::exists(folder / "claim")) return;
  make_own_folder(folder);
  const int made = mkdir((folder / "claim").c_str(), 0700);
  if (made != 0 && errno == EEXIST) return;
  checked(made, "cannot claim", folder.native());
  write_all(open_file(folder / "claim/notes", O_WRONLY | O_CREAT).get(), note);
  sync_folder(folder);
}

std::string notes_in(const Path& folder) {
  const Path file = folder / "claim/notes";
  if (!std::filesystem::is_regular_file(file)) return "";
  std::string notes(longest_notes, '\0');
  const Descriptor opened = open_file(file, O_RDONLY | O_NONBLOCK);
  notes.resize(checked(read(opened.get(), notes.data(), notes.size()), "cannot read", file.native()));
  return notes;
}

Json inspect_folder(const Path& folder, const std::string& closing_note) {
  // Until shown otherwise it may have run, and so must not run again.
  Json found{{"claimed", true}, {"text", ""}, {"missing", false}, {"unreadable", false}, {"away", false}};
  try {
    if (!std::filesystem::exists(folder.parent_path())) {
      found["away"] = true;
      return found;
    }
    if (!closing_note.empty()) close_if_unclaimed(folder, closing_note);
    if (!std::filesystem::exists(folder)) {
      found["missing"] = true;
      return found;
    }
    found["claimed"] = std::filesystem::exists(folder / "claim");
    found["text"] = notes_in(folder);
  } catch (const std::runtime_error& error) {
    found[is_transient(error) ? "away" : "unreadable"] = true;
  }
  return found;
}

}  // namespace

Json read_batch_notes(const Json& request) {
  const auto folders = request.at("folders").get<Strings>();
  const auto closing_notes = request.value("closing_notes", Strings(folders.size()));
  Json all = Json::array();
  for (size_t i = 0; i < folders.size(); ++i) all.push_back(inspect_folder(folders[i], closing_notes.at(i)));
  return {{"notes", all}};
}

}  // namespace besd
