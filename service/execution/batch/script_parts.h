// What the files that write a job's script share.
#pragma once

#include "service/execution/batch/job_script.h"

namespace besd {

// A scheduler may refuse a script that holds CR LF, and reads lines that start with '#', so line ends
// come from variables.
inline std::string shell_word(std::string_view text) {
  std::string inside = replace_all(text, "'", R"('\'')");
  inside = replace_all(inside, "\r", R"('"$bes_cr"')");
  inside = replace_all(inside, "\n", R"('"$bes_nl"')");
  return "'" + inside + "'";
}

// One script serves every element of a subarray, so the job's own folder is named by a variable.
inline std::string path_word(const Path& path, const JobFolder& folder) {
  const std::string& root = folder.root().native();
  if (!path.native().starts_with(root + "/")) return shell_word(path.native());
  return "\"$bes_folder\"" + shell_word(path.native().substr(root.size()));
}

struct StreamLines {
  std::string setup;         // Sets bes_output and bes_error to the logs' paths, and makes the logs ready.
  std::string redirections;  // For the program.
};
// script_streams.cpp
StreamLines stream_lines(const Job& job, const ScriptPlan& plan);

}  // namespace besd
