// An owner's cache: the contents of earlier inputs, each in a file that is named after its SHA-256. Jobs get
// only copies of them. Any file may go at any moment, and is then simply sent again.
#pragma once

#include "service/accounts/runner/operations.h"

namespace besd {

// Makes a file read-only and gives it a fixed time, so that any later write shows.
void seal_content(const Path& file);
bool is_sealed_content(const Path& file, Count size);

class ContentCache {
 public:
  // At most `most_bytes` are added through this object.
  ContentCache(const std::string& owner_folder, Count most_bytes);

  // Counts as a use. Empty if the cache does not have the contents.
  Path find(const std::string& digest, Count size) const;
  // Whether there is room for so much more. The room then counts as taken.
  bool reserve(Count size);
  // For when the disk or a quota is full. Takes nothing more.
  void give_way();
  // Moves the sealed files in. False if there were none.
  bool take_all_from(const Path& folder) const;

 private:
  const Path folder_;
  Count room_ = 0;
};

}  // namespace besd
