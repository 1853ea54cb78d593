// Copying files from an earlier job's folder to this one's.
#include <glob.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/input_record.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// A name that exists stands for itself, whatever characters it has.
Strings names_matching(const Path& directory, const std::string& pattern) {
  if (chdir(directory.c_str()) != 0) {
    if (errno == ENOENT) return {};
    checked(-1, "cannot enter", directory.native());
  }
  if (fs::exists(fs::symlink_status(pattern))) return {pattern};
  glob_t found{};
  glob(pattern.c_str(), 0, nullptr, &found);
  Strings names(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  globfree(&found);
  return names;
}

// False if nothing matches. A link that is named is followed, since what it leads to may stay behind.
bool copy_matches(const JobFolder& earlier, const std::string& pattern, const Path& to,
                  const TaskFiles& task) {
  const Strings names = names_matching(earlier.working_directory(), pattern);
  for (const auto& name : names) {
    copy_tree(fs::canonical(earlier.working_directory() / name), (to / name).lexically_normal(), [&task] {
      if (task.told_to_stop()) throw TransferStopped();
    });
  }
  return !names.empty();
}

// Each element's files go into a folder that is named by its index. One that failed may have none.
bool copy_from_elements(const Handover& handover, const JobSpec& places, const Path& to,
                        const TaskFiles& task) {
  bool has_any = false;
  for (const Path& folder : entries_of(handover.folder)) {
    if (is_element_folder(folder) &&
        copy_matches({folder, places}, handover.pattern, to / folder.filename(), task))
      has_any = true;
  }
  return has_any;
}

// A copy keeps its stamp, so what an interrupted attempt left is no obstacle.
void require_free_names(const Path& gathered, const JobFolder& job) {
  for (const auto& entry : fs::recursive_directory_iterator(gathered)) {
    const Path name = entry.path().lexically_relative(gathered);
    const Path place = job.working_directory() / name;
    const bool is_merged = entry.is_directory() && fs::is_directory(place);
    if (!is_merged && fs::exists(fs::symlink_status(place)) && input_stamp(place) != input_stamp(entry))
      fail("the working directory already has another {}", in_quotes(name.native()));
  }
}

// One that this job was sent anew stays as it is.
void take_same_inputs(const RequestedJob& job, const JobFolder& earlier, const TaskFiles& task) {
  const auto inputs = recorded_inputs(earlier);
  if (inputs.empty())
    fail("they are no longer there, or it is from before they were recorded; send them again");
  const auto own = recorded_inputs(job.folder);
  const DraftFolder gathered(job.folder);
  Strings names;
  for (const auto& [name, stamp] : inputs) {
    if (task.told_to_stop()) throw TransferStopped();
    if (own.contains(name)) continue;
    const Path from = earlier.home_of(name) / name;
    const Path place = job.folder.home_of(name) / name;
    if (input_stamp(from) != stamp) fail("{} has changed since it was sent; send it again", in_quotes(name));
    names.push_back(name);
    if (from == place) continue;
    if (name == standard_input_name) fs::remove(place);
    copy_entry(from, name == standard_input_name ? place : gathered.path() / name);
  }
  require_free_names(gathered.path(), job.folder);
  gathered.put_in_place();
  record_inputs(job.folder, names);
}

}  // namespace

void take_over_files(const RequestedJob& job, const Handover& handover, const TaskFiles& task) {
  const JobSpec places{.working_directory = handover.working_directory};
  const JobFolder earlier(handover.folder, places);
  if (handover.pattern.empty()) return take_same_inputs(job, earlier, task);
  // Two jobs that work in one directory have nothing to copy.
  if (earlier.working_directory() == job.folder.working_directory()) {
    if (names_matching(earlier.working_directory(), handover.pattern).empty()) fail("it has no such file");
    return;
  }
  const DraftFolder gathered(job.folder);
  const bool is_of_each = handover.is_of_array && earlier.works_in_own_folder();
  const bool has_any = is_of_each ? copy_from_elements(handover, places, gathered.path(), task)
                                  : copy_matches(earlier, handover.pattern, gathered.path(), task);
  if (!has_any) fail("it has no such file");
  // In the job's own folder, whatever is there already is another of its inputs.
  if (job.folder.works_in_own_folder()) require_free_names(gathered.path(), job.folder);
  gathered.put_in_place();
}

}  // namespace besd
