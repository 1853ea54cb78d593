#include "client/small_files.h"

#include "client/commands.h"

namespace besd {

namespace {

constexpr Count largest_small_file = 256 << 10;
// The service's limits for one request.
constexpr size_t most_files_in_batch = 1000;
constexpr Count most_bytes_in_batch = 4 << 20;

}  // namespace

void SmallFiles::expect(const FileEntry& entry) {
  // An entry with no time is not from a listing, so the file's size is unknown.
  const bool is_small = entry.kind == EntryKind::file && entry.modified && entry.size <= largest_small_file;
  if (!is_small || !is_plain_name(entry.name) || clean_text(entry.name) != entry.name) return;
  places_[&entry] = expected_.size();
  expected_.push_back(&entry);
}

std::optional<std::string> SmallFiles::take(const FileEntry& entry) {
  const auto found = places_.find(&entry);
  if (found == places_.end()) return std::nullopt;
  const size_t place = found->second;
  if (place >= batch_start_ + batch_.size()) fetch_batch(place);
  Item<std::string>& contents = batch_.at(place - batch_start_);
  if (!contents) return std::nullopt;
  return std::move(*contents);
}

void SmallFiles::fetch_batch(size_t start) {
  Strings names;
  Count bytes = 0;
  for (size_t i = start; i < expected_.size() && names.size() < most_files_in_batch; ++i) {
    bytes += expected_[i]->size;
    if (bytes > most_bytes_in_batch) break;
    names.push_back(expected_[i]->name);
  }
  with_retries([&] { batch_ = service_.read_whole_files(id_, names); });
  batch_start_ = start;
}

}  // namespace besd
