// A retry runs in the folder of the attempt that failed. Each attempt has a claim of its own, so none runs
// twice.
#include <fcntl.h>
#include <sys/file.h>

#include "common/file_state.h"
#include "service/accounts/runner/operations.h"

namespace besd {

void clear_way_for_attempt(const Path& folder, std::int64_t attempt) {
  if (attempt == 0) return;
  const Path spent = folder / spent_claim_name(attempt - 1);
  if (is_name_taken(spent)) return;
  make_own_folder(folder);
  const Descriptor turn = open_file(folder, O_RDONLY | O_DIRECTORY);
  flock(turn.get(), LOCK_EX);
  if (is_name_taken(spent)) return;

  // The links to a script's logs, and what the scheduler said, are about the last attempt.
  for (const char* log : {"stdout", "stderr"}) {
    if (std::filesystem::is_symlink(folder / log)) std::filesystem::remove(folder / log);
  }
  std::filesystem::remove(folder / scheduler_messages_name);
  // With a file in it, the spent claim cannot be replaced by a later rename.
  make_folder(folder / "claim");
  open_file(folder / "claim/notes", O_WRONLY | O_CREAT | O_NONBLOCK);
  std::filesystem::rename(folder / "claim", spent);
  sync_folder(folder);
}

}  // namespace besd
