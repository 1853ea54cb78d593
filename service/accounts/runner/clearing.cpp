// Measuring and deleting what ended jobs have left in their folders. No link is followed.
#include <unistd.h>

#include "common/failure.h"
#include "common/file_state.h"
#include "service/accounts/runner/trees.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

// These entries show that the job has run and what the job was sent, which a restored store may not know.
bool is_lasting_note(const Path& entry) {
  const std::string name = entry.filename();
  return contains(Strings{"claim", "staged-in", "staged-out", "inputs"}, name) || name.starts_with("claim-");
}

// For an entry at the top of a job's folder.
bool is_made_by_besd(const fs::directory_entry& entry) {
  const std::string name = entry.path().filename();
  std::error_code is_gone;
  if (name == "stdout" || name == "stderr") return entry.is_symlink() || fs::is_empty(entry, is_gone);
  const bool is_mark = name.starts_with("made-") || name.starts_with("whole-");
  return is_mark || is_lasting_note(entry) || name == "script" || name == input_digests_name ||
         name == scheduler_messages_name || name.starts_with(element_messages_prefix) ||
         name.starts_with(submission_prefix);
}

bool is_plain_folder(const fs::directory_entry& entry) { return !entry.is_symlink() && entry.is_directory(); }

class FileCounter {
 public:
  explicit FileCounter(bool stops_at_first) : stops_at_first_(stops_at_first) {}

  // Throws if the folder of all jobs is away, since a missing folder then proves nothing.
  void add_job(const Path& folder) {
    const Path top = is_element_folder(folder) ? folder.parent_path() : folder;
    if (!fs::exists(folder)) return require_folder_of_all_jobs(top.parent_path());
    for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
      if (stops_at_first_ && has_files) return;
      if (is_element_folder(entry) && is_plain_folder(entry)) {
        add_job(entry);
      } else if (!is_made_by_besd(entry)) {
        add(entry);
      }
    }
  }

  bool has_files = false;
  Count bytes = 0;

 private:
  void add(const fs::directory_entry& entry) {
    std::error_code unreadable;
    if (!is_plain_folder(entry)) {
      has_files = true;
      if (entry.is_symlink() || !entry.is_regular_file()) return;
      const Count size = entry.file_size(unreadable);
      if (!unreadable) bytes += size;
      return;
    }
    const ShortPath short_path(entry);
    for (const fs::directory_entry& inner : fs::directory_iterator(short_path.get(), unreadable)) {
      add(inner);
      if (stops_at_first_ && has_files) return;
    }
    if (unreadable) has_files = true;
  }

  const bool stops_at_first_;
};

void clear_job(const Path& folder) {
  if (!fs::exists(folder)) return;
  for (const Path& entry : all_entries_of(folder)) {
    if (is_element_folder(entry) && is_plain_folder(fs::directory_entry(entry))) {
      clear_job(entry);
    } else if (!is_lasting_note(entry)) {
      remove_tree(entry);
    }
  }
}

// One folder's trouble costs the others nothing.
Json for_each_folder(const Json& request, const std::function<Json(const Path&)>& work) {
  Json results = Json::array();
  for (const Path folder : request.at("folders").get<Strings>()) {
    try {
      results.push_back(work(folder));
    } catch (const std::runtime_error& error) {
      if (is_transient(error)) throw;
      results.push_back({{"error", error.what()}});
    }
  }
  return results;
}

}  // namespace

// Nobody but root may write in the bare mount point of a file system that is away.
void require_folder_of_all_jobs(const Path& folder) {
  checked(access(folder.c_str(), W_OK), "cannot use the folder", folder.native());
}

Json measure_folders(const Json& request) {
  const auto measure = [](const Path& folder) -> Json {
    FileCounter counter(/*stops_at_first=*/false);
    counter.add_job(folder);
    return {{"has_files", counter.has_files}, {"bytes", counter.bytes}};
  };
  return {{"folders", for_each_folder(request, measure)}};
}

Json clear_folders(const Json& request) {
  const auto clear = [](const Path& folder) {
    clear_job(folder);
    return Json::object();
  };
  return {{"folders", for_each_folder(request, clear)}};
}

Json remove_folders(const Json& request) {
  const auto remove = [](const Path& folder) {
    remove_tree(folder);
    return Json::object();
  };
  for (const Json& result : for_each_folder(request, remove)) {
    if (result.contains("error")) fail("{}", result.value("error", ""));
  }
  return Json::object();
}

Json remove_unused_folders(const Json& request) {
  const auto remove_if_unused = [](const Path& folder) -> Json {
    FileCounter counter(/*stops_at_first=*/true);
    counter.add_job(folder);
    if (!counter.has_files) remove_tree(folder);
    return {{"is_gone", !counter.has_files}};
  };
  Json are_gone = Json::array();
  for (const Json& result : for_each_folder(request, remove_if_unused))
    are_gone.push_back(result.value("is_gone", false));
  return {{"are_gone", are_gone}};
}

}  // namespace besd
