// These functions choose files from a job's folder, and give each its place here.
#include <iostream>

#include <fnmatch.h>
#include <unistd.h>

#include "client/commands.h"
#include "client/inputs.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/failure.h"
#include "common/json.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

std::vector<FileEntry> entries_in(RemoteService& service, const std::string& id) {
  std::string records;
  while (true) {
    FilePart part;
    with_retries([&] { part = service.read_file(id, "entries", "", records.size()); });
    records += part.data;
    if (part.data.empty() || records.size() >= part.size) break;
  }
  return parse_entries(records);
}

bool is_at_or_under(const std::string& name, const std::string& top) {
  return name == top || name.starts_with(top + "/");
}

// A folder that matches brings all that it holds.
bool is_wanted(const std::string& name, const std::string& pattern) {
  if (pattern == ".") return true;
  return fnmatch(pattern.c_str(), name.c_str(), FNM_PATHNAME | FNM_PERIOD | FNM_LEADING_DIR) == 0;
}

// How many of its first steps are names that the user typed in full.
size_t plain_steps_in(const Path& pattern) {
  const auto is_open = [](const Path& step) {
    return step == "." || step.native().find_first_of("*?[") != std::string::npos;
  };
  return std::distance(pattern.begin(), std::find_if(pattern.begin(), pattern.end(), is_open));
}

// The job chose these names, and a link that an earlier fetch made must not lead one anywhere else.
void clear_way(const Path& folder, const Path& name, size_t chosen_by_user) {
  if (!stays_inside_folder(name.native())) fail("{} leads out of the job's folder", in_quotes(name.native()));
  Path place = folder;
  size_t depth = 0;
  for (const Path& step : name) {
    place /= step;
    if (++depth > chosen_by_user && fs::is_symlink(place)) fs::remove(place);
  }
}

// One file's failure costs the others nothing.
class Fetcher {
 public:
  explicit Fetcher(RemoteService& service) : service_(service) { catch_next_interrupt(); }

  void fetch_all(const std::string& id, const Path& folder, bool with_inputs) {
    std::vector<FileEntry> entries = entries_in(service_, id);
    if (!with_inputs) std::erase_if(entries, [](const FileEntry& entry) { return entry.is_input; });
    fetch(id, entries, folder, 0);
  }

  // Each pattern comes with the folder that its names are under.
  void fetch_matches(const std::string& id, const std::vector<std::pair<std::string, Path>>& patterns) {
    const std::vector<FileEntry> all = entries_in(service_, id);
    for (const auto& [pattern, folder] : patterns) {
      // A name that exists stands for itself, whatever characters it has.
      const bool is_name = std::ranges::count(all, pattern, &FileEntry::name) > 0;
      std::vector<FileEntry> matches;
      std::ranges::copy_if(all, std::back_inserter(matches), [&, &wanted = pattern](const FileEntry& entry) {
        return is_name ? is_at_or_under(entry.name, wanted) : is_wanted(entry.name, wanted);
      });
      // A link that is named is followed. If the name is not listed at all, the service says why.
      const bool is_named_link =
          matches.size() == 1 && matches[0].name == pattern && matches[0].kind == EntryKind::link;
      if (is_named_link || (matches.empty() && pattern != ".")) {
        attempt(folder / pattern, [&, &name = pattern, &under = folder] {
          download_file(service_, id, {.name = name}, (under / name).lexically_normal());
        });
        continue;
      }
      // The user may have edited the file since it was sent.
      std::erase_if(matches, [&name = pattern, &under = folder](const FileEntry& entry) {
        return entry.is_input && entry.name != name && fs::exists(fs::symlink_status(under / entry.name));
      });
      fetch(id, matches, folder, plain_steps_in(pattern));
    }
  }

  const Fetched& fetched() const { return fetched_; }

 private:
  void fetch(const std::string& id, const std::vector<FileEntry>& entries, const Path& folder,
             size_t chosen_by_user) {
    std::vector<std::pair<Path, unsigned>> new_folders;
    for (const FileEntry& entry : entries) {
      const Path file = (folder / entry.name).lexically_normal();
      if (entry.kind == EntryKind::other) {
        say(fmt::format("left out {}: it is not a file, a link or a folder that can be read",
                        in_quotes(entry.name)));
        fetched_.left_out.push_back(file);
        continue;
      }
      attempt(entry.kind == EntryKind::folder ? Path() : file, [&] {
        clear_way(folder, entry.name, chosen_by_user);
        if (entry.kind == EntryKind::file) download_file(service_, id, entry, file);
        if (entry.kind == EntryKind::link) make_link(entry.target, file);
        if (entry.kind == EntryKind::folder && fs::create_directories(file))
          new_folders.emplace_back(file, entry.mode);
      });
    }
    // Last, and the inner ones first, since a mode may forbid writing.
    std::ranges::reverse(new_folders);
    for (const auto& [made, mode] : new_folders) fs::permissions(made, static_cast<fs::perms>(mode));
  }

  static void make_link(const std::string& target, const Path& file) {
    if (file.has_parent_path()) fs::create_directories(file.parent_path());
    if (fs::is_regular_file(fs::symlink_status(file))) fs::remove(file);
    fs::create_symlink(target, file);
  }

  // The path is empty for a folder, which is not reported.
  void attempt(const Path& file, const std::function<void()>& step) {
    try {
      step();
      if (!file.empty()) fetched_.written.push_back(file.lexically_normal());
    } catch (const Unreachable&) {
      throw;
    } catch (const std::runtime_error& error) {
      say(error.what());
      if (!file.empty()) fetched_.left_out.push_back(file.lexically_normal());
      fetched_.has_failure = true;
    }
  }

  RemoteService& service_;
  Fetched fetched_;
};

// Names that the user did not choose go into a folder of their own, where they replace nothing else.
Path own_folder_of(const Activity& activity) {
  const Path top = fmt::format("activity-{}", activity.parent.value_or(activity.id));
  return activity.parent ? top / std::to_string(activity.array_index.value_or(0)) : top;
}

// An array's elements would otherwise replace each other's.
void fetch_named(Fetcher& fetcher, RemoteService& service, const std::string& id, const Strings& names,
                 const Path& folder, bool are_local_paths) {
  for (const Activity& job : jobs_of(service, {id})) {
    const bool is_of_array = job.id != parse_number<ActivityId>(id);
    if (is_of_array && !job.started) continue;
    std::vector<std::pair<std::string, Path>> patterns;
    for (const auto& name : names) {
      if (!are_local_paths && name != "." && !stays_inside_folder(name))
        fail("{} leads out of the job's folder", in_quotes(name));
      const std::string in_job = name_in_job(name);
      const bool is_elsewhere = are_local_paths && name != "." && !stays_inside_folder(name);
      const Path place =
          is_elsewhere ? (fs::absolute(name).lexically_normal() / "").parent_path().parent_path() : folder;
      patterns.emplace_back(in_job, is_of_array ? place / own_folder_of(job) : place);
    }
    fetcher.fetch_matches(std::to_string(job.id), patterns);
  }
}

}  // namespace

Fetched fetch_outputs(RemoteService& service, const std::string& id, const Strings& paths) {
  Fetcher fetcher(service);
  if (!paths.empty()) fetch_named(fetcher, service, id, paths, ".", /*are_local_paths=*/true);
  return fetcher.fetched();
}

int get_files(const GlobalOptions& global, const GetOptions& options) {
  RemoteService service(global);
  Fetcher fetcher(service);
  const Strings& arguments = options.arguments;
  const auto is_id = [](const std::string& text) { return parse_number<ActivityId>(text).has_value(); };
  const bool by_filter = !activity_terms(options.selection).empty();
  if (by_filter && !arguments.empty()) {
    for (const Activity& job : jobs_of(service, ids_selected(service, options.selection))) {
      std::vector<std::pair<std::string, Path>> patterns;
      for (const auto& name : arguments)
        patterns.emplace_back(name_in_job(name), options.folder / own_folder_of(job));
      if (job.started) fetcher.fetch_matches(std::to_string(job.id), patterns);
    }
  } else if (by_filter || std::ranges::all_of(arguments, is_id)) {
    for (const Activity& job :
         jobs_of(service, by_filter ? ids_selected(service, options.selection) : arguments)) {
      const bool is_named = !by_filter && contains(arguments, std::to_string(job.id));
      const bool is_empty_element = job.parent && !job.started && job.state != State::finished;
      if (is_empty_element && !is_named) continue;
      const Path own = is_named ? Path(fmt::format("activity-{}", job.id)) : own_folder_of(job);
      fetcher.fetch_all(std::to_string(job.id), options.folder / own, options.with_inputs);
    }
    if (fetcher.fetched().written.empty())
      say("the job has no files of its own; for its output, see: bes logs");
  } else {
    fetch_named(fetcher, service, arguments[0], {arguments.begin() + 1, arguments.end()}, options.folder,
                /*are_local_paths=*/false);
  }

  const Fetched& fetched = fetcher.fetched();
  if (global.json) {
    Json result{{"files", fetched.written}};
    if (!fetched.left_out.empty()) result["leftOut"] = fetched.left_out;
    std::cout << json_text(result) << '\n';
  } else {
    for (const auto& file : fetched.written) std::cout << printable(file) << '\n';
  }
  return fetched.has_failure ? 1 : 0;
}

}  // namespace besd
