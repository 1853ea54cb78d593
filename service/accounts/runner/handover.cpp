// Copying files from an earlier job's folder to this one's. The job gets all of them, or fails.
#include "common/failure.h"
#include "common/file_state.h"
#include "common/path_pattern.h"
#include "service/accounts/runner/input_record.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

bool lies_within(const Path& file, const Path& folder) {
  const Path way = file.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

// Copies trees so that each link in them still leads to the same data.
class ResultCopier {
 public:
  ResultCopier(const JobFolder& earlier, const TaskFiles& task)
      : own_files_(fs::weakly_canonical(earlier.works_in_own_folder() ? earlier.root()
                                                                      : earlier.working_directory())),
        task_(task) {}

  // `top` is a real path.
  void copy(const Path& top, const Path& to) {
    tops_.push_back(top);
    copy_entries(top, to);
    tops_.pop_back();
  }

 private:
  void copy_entries(const Path& from, const Path& to) {
    if (task_.told_to_stop()) throw TransferStopped();
    if (fs::is_symlink(from)) return copy_link(from, to);
    copy_entry(from, to);
    if (!fs::is_directory(from)) return;
    for (const fs::directory_entry& entry : fs::directory_iterator(from)) {
      if (!Draft::is_draft(entry)) copy_entries(entry, to / entry.path().filename());
    }
    copy_mode_and_time(from, to);
  }

  // A link to another of the earlier job's files brings that file. One to anywhere else becomes absolute.
  void copy_link(const Path& link, const Path& to) {
    const Path target = fs::read_symlink(link);
    const Path way = (link.parent_path().lexically_relative(tops_.back()) / target).lexically_normal();
    const bool stays_in_tree = target.is_relative() && *way.begin() != "..";
    std::error_code broken;
    const Path real = fs::canonical(link, broken);
    if (stays_in_tree || broken) return copy_entry(link, to);

    const auto holds_top = [&](const Path& top) { return lies_within(top, real); };
    const bool is_loop = lies_within(link, real) || std::ranges::any_of(tops_, holds_top);
    if (lies_within(real, own_files_) && !is_loop) return copy(real, to);
    fs::create_symlink(target.is_absolute() ? target : real, to);
  }

  const Path own_files_;
  const TaskFiles& task_;
  std::vector<Path> tops_;  // Of the trees that are being copied. Each but the first was reached by a link.
};

// False if nothing matches. A link that matches is followed.
bool copy_matches(const JobFolder& earlier, const std::string& pattern, const Path& to,
                  const TaskFiles& task) {
  const Path directory = earlier.working_directory();
  const Strings names = PathPattern(pattern).matches_in(directory);
  for (const auto& name : names)
    ResultCopier(earlier, task).copy(fs::canonical(directory / name), (to / name).lexically_normal());
  return !names.empty();
}

// By the notes of its batch script or its shepherd.
bool has_exited_well(const JobFolder& job) {
  const Path file = job.claim() / "notes";
  const std::string notes = fs::is_regular_file(file) ? read_file(file) : "";
  const auto parts = split(notes, "\nresult ");
  if (parts.size() == 1) return contains(notes, "\nexit 0 ") && !contains(notes, "\nterminated");
  const Json result = parse_shallow(parts.back());
  return result.is_object() && result.value("exit_code", Json()) == 0;
}

// Each element's files go into a folder that is named by its index. Only one that did not finish may have
// none.
bool copy_from_elements(const Handover& handover, const JobSpec& places, const Path& to,
                        const TaskFiles& task) {
  Count with_files = 0;
  for (const Path& folder : entries_of(handover.folder)) {
    if (!is_element_folder(folder)) continue;
    const JobFolder element(folder, places);
    if (copy_matches(element, handover.pattern, to / folder.filename(), task)) {
      ++with_files;
    } else if (has_exited_well(element)) {
      fail("its element {} finished, but has no such file", folder.filename().string());
    }
  }
  if (with_files < handover.finished_elements)
    fail("only {} of its {} elements have such a file", with_files, handover.finished_elements);
  return with_files > 0;
}

// Among its user's files, a job may have been sent a file or a folder that was there already, behind a link.
Path source_of_input(const Path& file, const std::map<std::string, std::string>& inputs,
                     const std::string& name) {
  const auto next = inputs.lower_bound(name + "/");
  const bool holds_inputs = next != inputs.end() && next->first.starts_with(name + "/");
  return holds_inputs || is_digest_stamp(inputs.at(name)) ? fs::canonical(file) : file;
}

// One that this job has already, since it was sent anew, stays as it is.
void take_same_inputs(const RequestedJob& job, const JobFolder& earlier, const TaskFiles& task) {
  const auto inputs = recorded_inputs(earlier);
  if (inputs.empty())
    fail("they are no longer there, or it is from before they were recorded; send them again");
  const auto own = recorded_inputs(job.folder);
  const DraftFolder gathered(job.folder);
  Strings names;
  Strings folders;
  for (const auto& [name, stamp] : inputs) {
    if (task.told_to_stop()) throw TransferStopped();
    if (own.contains(name)) continue;
    const Path from = earlier.home_of(name) / name;
    const Path place = job.folder.home_of(name) / name;
    if (!matches_stamp(from, stamp)) fail("{} has changed since it was sent; send it again", in_quotes(name));
    names.push_back(name);
    if (from == place) continue;
    if (name == standard_input_name) fs::remove(place);
    copy_entry(source_of_input(from, inputs, name),
               name == standard_input_name ? place : gathered.path() / name);
    if (stamp == "folder") folders.push_back(name);
  }
  for (const auto& name : folders) copy_mode_and_time(earlier.home_of(name) / name, gathered.path() / name);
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
    if (PathPattern(handover.pattern).matches_in(earlier.working_directory()).empty())
      fail("it has no such file");
    return;
  }
  const DraftFolder gathered(job.folder);
  const bool is_of_each = handover.is_of_array && earlier.works_in_own_folder();
  const bool has_any = is_of_each ? copy_from_elements(handover, places, gathered.path(), task)
                                  : copy_matches(earlier, handover.pattern, gathered.path(), task);
  if (!has_any) fail("it has no such file");
  note_input_digests(job.folder, gathered.put_in_place());
}

}  // namespace besd
