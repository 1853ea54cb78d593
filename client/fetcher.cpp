#include "client/fetcher.h"

#include <unistd.h>

#include "client/commands.h"
#include "client/elements.h"
#include "client/interrupt.h"
#include "client/output.h"
#include "common/failure.h"
#include "service/model/activity/array_indexes.h"

namespace besd {

namespace {

namespace fs = std::filesystem;

[[noreturn]] void refuse_to_replace(const Path& file) {
  fail(
      "left out {}: another file has that name here; add --overwrite to replace it, or fetch with bes get "
      "--to DIR",
      in_quotes(file.native()));
}

// The job chose these names, so a link here must not lead a fetched file anywhere else. The folders that the
// user typed are where the user wants the files, whatever those folders are.
void require_no_link(const Path& folder, const Path& name, size_t typed_steps) {
  Path place = folder;
  size_t depth = 0;
  for (const Path& step : name) {
    place /= step;
    if (++depth > typed_steps && fs::is_symlink(place))
      fail("left out what goes into {}: it is a link here; to write through it, give its name",
           in_quotes(place.lexically_normal().native()));
  }
}

void require_no_file_on_way(const Path& folder) {
  if (fs::is_directory(folder)) return;
  Path place;
  for (const Path& step : folder.lexically_normal()) {
    place /= step;
    if (is_name_taken(place) && !fs::is_directory(place))
      fail("left out {}: it is not a folder here", in_quotes(place.native()));
  }
}

// False if another file has the link's name.
bool make_link(const FileEntry& link, const Path& file, bool may_replace) {
  if (fs::is_symlink(file) && fs::read_symlink(file) == link.target) return true;
  if (is_name_taken(file)) {
    if (!may_replace || fs::is_directory(fs::symlink_status(file))) return false;
    fs::remove(file);
  }
  if (file.has_parent_path()) fs::create_directories(file.parent_path());
  fs::create_symlink(link.target, file);
  if (link.modified) link.modified->give_to(file);
  return true;
}

}  // namespace

Fetcher::Fetcher(RemoteService& service, bool overwrites, bool with_inputs)
    : service_(service), overwrites_(overwrites), with_inputs_(with_inputs) {
  catch_next_interrupt();
}

Destination Fetcher::own_folder(const Path& folder, const Activity& job, bool is_named) {
  const bool is_in_array = job.parent && !is_named;
  const Path top =
      (folder / fmt::format("activity-{}", is_in_array ? *job.parent : job.id)).lexically_normal();
  ActivityFolder& own = own_folders_.try_emplace(top, top, service_.settings().base_url(), job).first->second;
  if (!is_in_array) return {top, &own};
  const std::string index = std::to_string(job.array_index.value_or(0));
  require_no_link(top, index, 0);
  if (const auto aside = job.rerun_of ? own.set_earlier_runs_aside(job) : std::nullopt) {
    const std::string message =
        fmt::format("the files of runs that have been mended are now in {}", aside->string());
    if (!contains(things_said(), message)) say(message);
  }
  return {top / index, &own};
}

bool Fetcher::has_files(const Activity& job) {
  if (!job.files_are_gone()) return true;
  complain(job, why_files_are_gone(job));
  return false;
}

void Fetcher::fetch_all(const Activity& job, const Destination& to) {
  fetch(job, JobListing(service_, std::to_string(job.id)).everything(with_inputs_), to, "");
}

void Fetcher::fetch_matches(const Activity& job,
                            const std::vector<std::pair<std::string, Destination>>& patterns) {
  const JobListing listing(service_, std::to_string(job.id));
  for (const auto& [pattern, to] : patterns) {
    for (const auto& link : listing.links_passed_over(pattern))
      say(fmt::format("{} was not looked for in {}, which is a link", in_quotes(pattern), in_quotes(link)));
    std::vector<Wanted> matches = listing.matches(pattern);
    // The service may still find the file, or else says why not.
    if (matches.empty() && pattern != ".") matches = {{pattern, {.name = pattern, .kind = EntryKind::file}}};
    // The user may have edited the file since it was sent.
    std::erase_if(matches, [this, &name = pattern, &folder = to.folder](const Wanted& one) {
      return !with_inputs_ && one.entry.is_input && one.name != name && is_name_taken(folder / one.name);
    });
    fetch(job, matches, to, pattern);
  }
}

void Fetcher::fetch(const Activity& job, const std::vector<Wanted>& all, const Destination& to,
                    const std::string& pattern) {
  const size_t typed_steps = to.own != nullptr ? 0 : PathPattern(pattern).plain_steps();
  std::vector<std::pair<Path, const FileEntry*>> new_folders;
  const auto is_named = [&](const Wanted& wanted) { return to.own == nullptr && wanted.name == pattern; };
  SmallFiles small_files(service_, std::to_string(job.id));
  std::set<const Wanted*> already_here;
  for (const Wanted& wanted : all) {
    if (has_already(job, wanted, to)) {
      already_here.insert(&wanted);
    } else {
      small_files.expect(wanted.entry);
    }
  }
  std::set<Path> written_folders;
  for (const Wanted& wanted : all) {
    const Path name = wanted.name;
    const Path file = (to.folder / name).lexically_normal();
    const bool is_folder = wanted.entry.kind == EntryKind::folder;
    if (wanted.entry.kind == EntryKind::other) {
      say(fmt::format("left out {}: it is not a file, a link or a folder that can be read",
                      in_quotes(wanted.name)));
      fetched_.left_out.push_back(file);
      // A pipe or a socket holds nothing, but a closed folder may.
      if ((wanted.entry.mode & 0400) == 0) fetched_.has_failure = true;
      continue;
    }
    // A job gets such a file when a fetched folder is sent on as an input.
    if (to.own != nullptr && to.own->is_record(file)) {
      const std::string cure = fmt::format("to fetch it, run: bes get {} {} --to DIR", job.id, wanted.name);
      say(fmt::format("left out the job's {}, since bes keeps its own record there; {}", wanted.name, cure));
      fetched_.left_out.push_back(file);
      continue;
    }
    const bool is_done = attempt(job, file, [&] {
      if (!stays_inside_folder(wanted.name))
        fail("{} leads out of the job's folder; give a path inside that folder, with no .. in it",
             in_quotes(wanted.name));
      require_no_link(to.folder, is_folder ? name : name.parent_path(), typed_steps);
      if (already_here.contains(&wanted)) return;
      require_no_file_on_way(is_folder ? file : file.parent_path());
      written_folders.insert(to.folder / name.parent_path());
      if (!is_folder) return fetch_file(job, wanted, to, is_named(wanted), small_files);
      if (fs::create_directories(file)) new_folders.emplace_back(file, &wanted.entry);
    });
    if (is_done && !is_folder) fetched_.written.push_back(file);
  }
  for (const Path& folder : written_folders) {
    // A drop box may be written and not read, and then cannot be synced.
    if (access((folder / ".").c_str(), R_OK) == 0) sync_folder(folder / ".");
  }
  // Folders get their modes last, and inner folders first, since a mode may forbid writing.
  std::ranges::reverse(new_folders);
  for (const auto& [made, entry] : new_folders) {
    if (entry->modified) entry->modified->give_to(made);
    fs::permissions(made, static_cast<fs::perms>(entry->mode));
  }
}

// Size and time show that the file has not changed. Two jobs may write files that are alike in both, so
// the folder's record or the file's attribute must also show that the file came from this job.
bool Fetcher::has_already(const Activity& job, const Wanted& wanted, const Destination& to) const {
  if (overwrites_) return false;
  const FileEntry& entry = wanted.entry;
  const Path file = (to.folder / wanted.name).lexically_normal();
  if (entry.kind != EntryKind::file || !entry.modified || FileTime::of(file) != entry.modified) return false;
  std::error_code not_regular;
  if (fs::is_symlink(file) || fs::file_size(file, not_regular) != entry.size) return false;
  if (to.own != nullptr) return to.own->is_as_fetched(file);
  return source_of(file) == source_name(service_, std::to_string(job.id));
}

void Fetcher::fetch_file(const Activity& job, const Wanted& wanted, const Destination& to, bool is_named,
                         SmallFiles& small_files) {
  const Path file = (to.folder / wanted.name).lexically_normal();
  const FileEntry& entry = wanted.entry;
  // Only an entry from a listing has a time. For any other name, the service says why there is no such file.
  if (entry.modified && fs::is_directory(fs::symlink_status(file)))
    fail("left out {}: it is a folder here; move that folder, or fetch with bes get --to DIR",
         in_quotes(file.native()));
  const bool may_replace = overwrites_ || is_named || (to.own != nullptr && to.own->is_as_fetched(file));
  const bool is_there = entry.kind == EntryKind::link
                            ? make_link(entry, file, may_replace)
                            : download_file(service_, std::to_string(job.id), entry, file, may_replace,
                                            small_files.take(entry));
  if (!is_there) refuse_to_replace(file);
  if (to.own != nullptr) to.own->note_fetched(file);
  if (wanted.is_link_to_nothing)
    say(fmt::format("{} is a link to {}, which was not fetched", in_quotes(file.native()),
                    in_quotes(entry.target)));
}

void Fetcher::complain(const Activity& job, const std::string& why) {
  fetched_.has_failure = true;
  const std::string message = job.array_index ? fmt::format("element {}: {}", *job.array_index, why) : why;
  // All that is in one folder can fail for the same cause.
  if (!things_said().empty() && things_said().back() == message) return;
  if (!job.array_index || ++element_complaints_ <= most_element_lines) return say(message);
  unsaid_elements_.insert(*job.array_index);
}

Fetched Fetcher::finish() {
  constexpr size_t longest_indexes = 100;
  if (!unsaid_elements_.empty()) {
    const std::string indexes = spell_indexes({unsaid_elements_.begin(), unsaid_elements_.end()});
    say("files were also left out for the elements " + shortened(indexes, longest_indexes));
  }
  return fetched_;
}

bool Fetcher::attempt(const Activity& job, const Path& file, const std::function<void()>& step) {
  try {
    step();
    return true;
  } catch (const Unreachable&) {
    throw;
  } catch (const std::runtime_error& error) {
    complain(job, error.what());
    fetched_.left_out.push_back(file);
    return false;
  }
}

}  // namespace besd
