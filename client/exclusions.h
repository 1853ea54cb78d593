// What --skip and the .besignore files leave out of a job's inputs.
#pragma once

#include <map>
#include <set>

#include "common/files.h"
#include "common/ignore_rules.h"

namespace besd {

class Exclusions {
 public:
  explicit Exclusions(const Strings& skipped);

  // The name is that in the job, and lies under `base` here. Only the .besignore files in folders that are at
  // least `first_depth` steps below `base` count. --skip has the last word.
  bool leave_out(const Path& base, const std::string& name, bool is_folder, size_t first_depth);
  bool skip_leaves_out(const Path& base, const std::string& name, bool is_folder);
  // Says how much has been left out, if anything.
  void report() const;

 private:
  const IgnoreRules& rules_in(const Path& folder);

  IgnoreRules skipped_;
  std::set<Path> skipped_paths_;
  std::map<std::string, IgnoreRules> by_folder_;
  size_t left_out_ = 0;
};

}  // namespace besd
