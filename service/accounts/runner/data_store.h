// An owner's data sets. Each is a read-only tree with an index, and takes its place whole or not at all. Sets
// share the files that they have in common, by hard links.
#pragma once

#include "service/accounts/runner/operations.h"
#include "service/model/activity/manifest.h"

namespace besd {

class DataStore {
 public:
  explicit DataStore(const std::string& owner_folder);

  // The set's entries as they were stored. Nothing if the set is missing, or something has changed it.
  std::optional<Manifest> index_if_intact(const std::string& id) const;
  // An unchanged file of any set, with these contents. Empty if there is none.
  Path find(const std::string& digest);
  // `draft` holds the set's tree, in a folder called "files". It replaces a set that is not intact.
  void install(const std::string& id, const Path& draft, Manifest entries) const;

 private:
  struct Stored {
    Path file;
    ManifestEntry entry;
  };

  const Path folder_;
  std::optional<std::multimap<std::string, Stored>> by_digest_;  // Read on demand.
};

}  // namespace besd
