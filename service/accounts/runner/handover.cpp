// Copying files from an earlier job's folder to this job's folder. The job gets all of the files, or fails.
#include <fcntl.h>

#include "common/failure.h"
#include "common/file_state.h"
#include "common/path_pattern.h"
#include "service/accounts/runner/input_record.h"
#include "service/accounts/runner/noted_end.h"
#include "service/accounts/runner/transfer.h"
#include "service/accounts/runner/trees.h"
#include "service/model/activity/manifest.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

bool lies_within(const Path& file, const Path& folder) {
  const Path way = file.lexically_relative(folder);
  return !way.empty() && *way.begin() != "..";
}

// Nothing for a job in its own folder, where no other job writes.
std::optional<NotedEnd> end_among_users_files(const JobFolder& job, const Handover& handover) {
  if (job.works_in_own_folder()) return std::nullopt;
  NotedEnd end(job.root());
  for (const auto& [index, folder] : handover.rerun_folders) end.add(folder);
  return end;
}

// A folder or a pattern also takes what has been added to a shared directory since, so only a file that was
// named must be the job's own.
void require_left_by_job(const std::optional<NotedEnd>& end, const Path& file, bool is_named) {
  struct stat status{};
  if (!end || stat(file.c_str(), &status) != 0 || !S_ISREG(status.st_mode) || !end->lies_before(status))
    return;
  if (!is_named && !end->found_in_place(file)) return;
  fail("something has written to {} since it ended; to take that file as it is, send it with --in",
       in_quotes(file.native()));
}

// Copies trees so that each link still leads to the same data.
class ResultCopier {
 public:
  ResultCopier(const JobFolder& earlier, const Handover& handover, const TaskFiles& task)
      : own_files_(fs::weakly_canonical(earlier.works_in_own_folder() ? earlier.root()
                                                                      : earlier.working_directory())),
        end_(end_among_users_files(earlier, handover)),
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
    require_left_by_job(end_, from, /*is_named=*/false);
    if (!fs::is_directory(from)) return;
    for (const Path& entry : all_entries_of(from)) {
      if (!Draft::is_draft(entry)) copy_entries(entry, to / entry.filename());
    }
    copy_mode_and_time(from, to);
  }

  // A link to another of the earlier job's files brings that file. A link to anywhere else becomes absolute.
  void copy_link(const Path& link, const Path& to) {
    const Path target = fs::read_symlink(link);
    const Path way = (link.parent_path().lexically_relative(tops_.back()) / target).lexically_normal();
    const bool stays_in_tree = target.is_relative() && *way.begin() != "..";
    if (stays_in_tree) return copy_entry(link, to);
    std::error_code broken;
    const Path real = fs::canonical(link, broken);
    if (broken) return fs::create_symlink(link.parent_path() / target, to);

    const auto holds_top = [&](const Path& top) { return lies_within(top, real); };
    const bool is_loop = lies_within(link, real) || std::ranges::any_of(tops_, holds_top);
    if (lies_within(real, own_files_) && !is_loop) return copy(real, to);
    fs::create_symlink(target.is_absolute() ? target : real, to);
  }

  const Path own_files_;
  const std::optional<NotedEnd> end_;
  const TaskFiles& task_;
  std::vector<Path> tops_;  // The tops of the trees being copied. Each but the first was reached by a link.
};

Strings matches_of(const JobFolder& earlier, const std::string& pattern) {
  const Path directory = earlier.working_directory();
  Strings names = PathPattern(pattern).matches_in(directory);
  for (const auto& name : names) {
    if (!fs::exists(directory / name)) fail("its {} is a link that leads nowhere", in_quotes(name));
  }
  return names;
}

// A link among `names` is followed.
void copy_named(const JobFolder& earlier, const Handover& handover, const Strings& names, const Path& to,
                const TaskFiles& task) {
  ResultCopier copier(earlier, handover, task);
  for (const auto& name : names)
    copier.copy(fs::canonical(earlier.working_directory() / name), (to / name).lexically_normal());
}

// Elements that share a directory cannot be told apart, but a pattern must find a file for each.
void require_one_for_each(const Handover& handover, const JobFolder& earlier, const Strings& names) {
  const auto is_folder = [&](const std::string& name) {
    return fs::is_directory(earlier.working_directory() / name);
  };
  const bool is_of_each = names != Strings{handover.pattern} && std::ranges::none_of(names, is_folder);
  if (!handover.is_of_array || !is_of_each || names.size() >= handover.finished_elements) return;
  fail("its {} elements have left only {} such files; to take only some, name each one",
       handover.finished_elements, names.size());
}

// Judges by the notes of the job's batch script or shepherd.
bool has_exited_well(const JobFolder& job) {
  const Path file = job.claim() / "notes";
  const std::string notes = fs::is_regular_file(file) ? read_file(file) : "";
  const auto parts = split(notes, "\nresult ");
  if (parts.size() == 1) return contains(notes, "\nexit 0 ") && !contains(notes, "\nterminated");
  const Json result = parse_shallow(parts.back());
  return result.is_object() && result.value("exit_code", Json()) == 0;
}

// A rerun stands in for the element that it mends.
std::vector<Path> latest_element_folders(const Handover& handover) {
  std::vector<Path> folders = entries_of(handover.folder);
  std::erase_if(folders, [&](const Path& folder) {
    return !is_element_folder(folder) || handover.rerun_folders.contains(folder.filename());
  });
  for (const auto& [index, folder] : handover.rerun_folders) folders.emplace_back(folder);
  return folders;
}

// Each element's files go into a folder that is named after the element's index. Only an element that did not
// finish may have no files.
void copy_from_elements(const Handover& handover, const JobSpec& places, const Path& to,
                        const TaskFiles& task) {
  Count with_files = 0;
  for (const Path& folder : latest_element_folders(handover)) {
    const JobFolder element(folder, places);
    if (const Strings names = matches_of(element, handover.pattern); !names.empty()) {
      copy_named(element, handover, names, to / folder.filename(), task);
      ++with_files;
    } else if (has_exited_well(element)) {
      fail("its element {} finished, but has no such file", folder.filename().string());
    }
  }
  if (with_files < handover.finished_elements)
    fail("only {} of its {} elements have such a file", with_files, handover.finished_elements);
  if (with_files == 0) fail("it has no such file");
}

// The matches in the one directory that the job, or all of the array, worked in.
Strings results_in_directory(const Handover& handover, const JobFolder& earlier) {
  Strings names = matches_of(earlier, handover.pattern);
  if (names.empty()) fail("it has no such file");
  require_one_for_each(handover, earlier, names);
  const std::optional<NotedEnd> end = end_among_users_files(earlier, handover);
  for (const auto& name : names)
    require_left_by_job(end, earlier.working_directory() / name, name == handover.pattern);
  return names;
}

// Among the user's files, a job may have been sent a file or a folder that was there already, behind a link.
Path source_of_input(const Path& file, const Stamps& inputs, const std::string& name) {
  const auto next = inputs.lower_bound(name + "/");
  const bool holds_inputs = next != inputs.end() && next->first.starts_with(name + "/");
  const std::string& stamp = inputs.at(name);
  return holds_inputs || stamp == whole_folder_stamp || is_digest_stamp(stamp) ? fs::canonical(file) : file;
}

bool lies_in_whole_folder(const Stamps& own, const Path& name) {
  for (Path above = name.parent_path(); above.has_filename(); above = above.parent_path()) {
    if (const auto found = own.find(above); found != own.end() && found->second == whole_folder_stamp)
      return true;
  }
  return false;
}

// An input that was sent anew for this job, whether a file, a whole folder or data, is not replaced.
void take_same_inputs(const RequestedJob& job, const JobFolder& earlier, const TaskFiles& task) {
  const auto inputs = recorded_inputs(earlier);
  // A manifest that held only data has left an empty record.
  if (inputs.empty() && !fs::exists(earlier.shared() / "inputs"))
    fail("they are no longer there, or it is from before they were recorded; send them again");
  const auto own = recorded_inputs(job.folder);
  const DraftFolder gathered(job.folder);
  Stamps taken;
  Strings folders;
  for (const auto& [name, stamp] : inputs) {
    if (task.told_to_stop()) throw TransferStopped();
    const bool was_named = fs::exists(earlier.named_mark(name));
    const auto holds_input = [&input = name](const DataLink& link) {
      return is_at_or_under(input, link.name);
    };
    if (std::ranges::any_of(job.spec.data, holds_input)) continue;
    if (own.contains(name) || (!was_named && lies_in_whole_folder(own, name))) continue;
    if (was_named) open_file(job.folder.named_mark(name), O_WRONLY | O_CREAT);
    const Path from = earlier.home_of(name) / name;
    const Path place = job.folder.home_of(name) / name;
    if (!is_name_taken(from)) fail("{} has been removed; send it again", in_quotes(name));
    if (!matches_stamp(from, stamp)) fail("{} has changed since it was sent; send it again", in_quotes(name));
    taken[name] = from == place || stamp == whole_folder_stamp ? stamp : "";
    if (from == place) continue;
    if (name == standard_input_name) fs::remove(place);
    copy_entry(source_of_input(from, inputs, name),
               name == standard_input_name ? place : gathered.path() / name);
    if (stamp.starts_with("folder")) folders.push_back(name);
  }
  for (const auto& name : folders) copy_mode_and_time(earlier.home_of(name) / name, gathered.path() / name);
  for (const auto& [name, stamp] : gathered.put_in_place()) {
    if (is_digest_stamp(stamp)) taken[name] = stamp;
  }
  record_inputs(job.folder, taken);
}

}  // namespace

void take_over_files(const RequestedJob& job, const Handover& handover, const TaskFiles& task) {
  const JobSpec places{.working_directory = handover.working_directory};
  const JobFolder earlier(handover.folder, places);
  if (handover.pattern.empty()) return take_same_inputs(job, earlier, task);

  const bool is_of_each = handover.is_of_array && earlier.works_in_own_folder();
  const Strings names = is_of_each ? Strings() : results_in_directory(handover, earlier);
  // Two jobs that work in one directory have nothing to copy.
  if (!is_of_each && earlier.working_directory() == job.folder.working_directory()) return;

  const DraftFolder gathered(job.folder);
  if (is_of_each) {
    copy_from_elements(handover, places, gathered.path(), task);
  } else {
    copy_named(earlier, handover, names, gathered.path(), task);
  }
  note_input_digests(job.folder, gathered.put_in_place());
}

}  // namespace besd
