// A local folder "activity-ID". Its file .bes-fetched says which job of which service the folder is for, and
// which of the folder's files are still as bes wrote them. So two jobs are never mixed, and a later fetch
// replaces none of the user's work.
#pragma once

#include <set>

#include "common/files.h"
#include "service/model/activity/activity.h"

namespace besd {

class ActivityFolder {
 public:
  // Throws if the folder is another job's. Nothing is made on disk until a file is noted.
  ActivityFolder(Path folder, const std::string& service_url, const Activity& job);

  bool is_as_fetched(const Path& file) const { return fetched_.contains(line_for(file)); }
  bool is_record(const Path& file) const { return file == record_; }
  void note_fetched(const Path& file);
  // For an element that mends another. Moves what was fetched of its earlier runs out of the element's
  // folder, unless the user has edited it. Gives the folder that it went to, if anything did.
  std::optional<Path> set_earlier_runs_aside(const Activity& rerun);

 private:
  std::string line_for(const Path& file) const;
  void note(const std::string& entry);

  const Path folder_;
  const Path record_;
  const std::string heading_;
  std::set<std::string> fetched_;
};

}  // namespace besd
