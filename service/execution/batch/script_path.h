// The path under which a job's script is submitted. The path carries the job's tag, so that a listing shows
// whose copy a row is, and the job's name, comment and directory are all the user's own.
//
// The path leads through a link. As the job starts, its script points the link to the user's own script, for
// those who ask the scheduler where their script is. Each submission has its own link, so a later submission
// never reads the user's script in place of ours.
#pragma once

#include "service/execution/batch/driver.h"

namespace besd {

struct ScriptPath {
  Path link;  // To `folder`, at first.
  Path folder;
  std::string name;

  // The job is any of the subarray's elements.
  static ScriptPath for_submission(const Job& job, const Subarray& subarray);
  Path whole() const { return link / name; }
};

// The tag of the job that a row is a copy of. Empty for any other job. `command` holds the script's path. A
// job that was submitted by version 1.1 has no such path, and has its folder as its directory.
std::string tag_in_row(std::string_view command, std::string_view directory,
                       std::optional<std::int64_t> index);

// Which of its job's attempts the script was submitted for.
std::int64_t attempt_in_script_path(std::string_view path);

}  // namespace besd
