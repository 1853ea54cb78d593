#include "client/digest_cache.h"

#include <sys/stat.h>

#include "client/output.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/file_state.h"
#include "common/json.h"
#include "common/process.h"

namespace besd {

namespace {

constexpr std::chrono::days unused_digests_kept_for(60);
constexpr Count reading_shown_from = 256 << 20;

// A file system's clock may be so coarse that a second write just after the first leaves the same stamp.
bool has_settled(const struct stat& file) { return file.st_ctim.tv_sec + 2 < std::time(nullptr); }

}  // namespace

Path own_cache_folder() {
  std::string top = environment_value("XDG_CACHE_HOME");
  if (top.empty() && !environment_value("HOME").empty()) top = environment_value("HOME") + "/.cache";
  return top.empty() ? Path() : Path(top) / "bes";
}

DigestCache::DigestCache() {
  if (own_cache_folder().empty()) return;
  file_ =
      own_cache_folder() / ("digests-" + sha256_hex(std::filesystem::current_path().native()).substr(0, 32));
  try {
    unpack(read_file(file_)).get_to(known_);
  } catch (const std::exception&) {
    known_.clear();
  }
}

std::string DigestCache::digest_of(const Path& file, const std::string& stamp) {
  if (const auto known = known_.find(file); known != known_.end() && known->second.first == stamp)
    return known->second.second;
  struct stat status{};
  checked(stat(file.c_str(), &status), "cannot read", file.native());
  const bool may_be_kept = has_settled(status);
  const auto size = static_cast<Count>(status.st_size);
  Count done = 0;
  std::string digest = digest_of_file(file, [&](size_t bytes) {
    done += bytes;
    const bool is_due = bytes > 0 && (done % (16 << 20) < bytes || done == size);
    if (size >= reading_shown_from && is_due) show_progress("read", file, done, size);
  });
  if (file_stamp(file) != stamp)
    fail("{} changed while it was being read; submit again once nothing writes to it", file.string());
  if (may_be_kept) {
    known_[file] = {stamp, digest};
    has_news_ = true;
  }
  return digest;
}

void DigestCache::save() {
  if (!has_news_ || file_.empty()) return;
  std::erase_if(known_, [](const auto& entry) { return file_stamp(entry.first) != entry.second.first; });
  try {
    make_folder(file_.parent_path());
    write_file_atomically(file_, pack(known_));
    const auto oldest = std::filesystem::file_time_type::clock::now() - unused_digests_kept_for;
    for (const Path& other : entries_of(file_.parent_path())) {
      const bool is_ours = other.filename().native().starts_with("digests-");
      if (is_ours && std::filesystem::last_write_time(other) < oldest) std::filesystem::remove(other);
    }
  } catch (const std::runtime_error&) {
    return;
  }
}

}  // namespace besd
