// Remembers the digests of local files, so that a file which has not changed is not read again. There is one
// file in ~/.cache/bes for each folder that jobs are submitted from, and any of them may be deleted.
#pragma once

#include <map>

#include "common/files.h"

namespace besd {

// Where bes keeps what it can do without. Empty if there is no home folder.
Path own_cache_folder();

class DigestCache {
 public:
  DigestCache();

  // `stamp` is the file's file_stamp(). Throws if the file changes while it is read.
  std::string digest_of(const Path& file, const std::string& stamp);
  // A cache that cannot be written only costs time, and so is no error.
  void save();

 private:
  Path file_;
  std::map<std::string, std::pair<std::string, std::string>> known_;  // By path, the stamp and the digest.
  bool has_news_ = false;
};

}  // namespace besd
