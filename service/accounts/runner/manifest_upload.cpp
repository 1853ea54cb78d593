#include "service/accounts/runner/manifest_upload.h"

#include <ranges>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/failure.h"
#include "service/accounts/runner/content_gatherer.h"
#include "service/accounts/runner/trees.h"
#include "service/model/activity/data_set.h"

namespace besd {

namespace {

namespace fs = std::filesystem;
using Purpose = ContentGatherer::Purpose;

// A larger file could not be read again while its client waits.
constexpr off_t largest_checked_content = off_t{8} << 30;

// Inputs are gathered on the file system of the working directory, and data on that of the owner's folder.
Path gathered_inputs(const JobFolder& job) {
  return Draft::path_for(job.working_directory() / ".bes-inputs", job.root().native());
}
Path gathered_data(const JobFolder& job, const std::string& id) { return job.contents() / ("data-" + id); }

void give_mode_and_time(const ManifestEntry& entry, const Path& file, Purpose purpose) {
  std::optional<unsigned> mode = entry.mode;
  if (purpose == Purpose::data) mode = entry.is_executable() ? 0555 : 0444;
  // A file that another set shares keeps that set's time.
  const bool is_shared = entry.kind == EntryKind::file && fs::hard_link_count(file) > 1;
  if (entry.modified && !is_shared) entry.modified->give_to(file);
  // The data store protects the folders, once it has all that goes into them.
  const bool keeps_mode =
      entry.kind == EntryKind::link || (entry.kind == EntryKind::folder && purpose == Purpose::data);
  if (mode && !keeps_mode)
    checked(chmod(file.c_str(), *mode), "cannot set the mode of", in_quotes(entry.name));
}

// Moves the gathered files into a tree. No name of a manifest leads through a link.
void build_tree(const Manifest& entries, const Path& gathered, const Path& tree, Purpose purpose) {
  Path last_folder;
  for (const ManifestEntry& entry : entries) {
    const Path file = tree / entry.name;
    if (file.parent_path() != last_folder) fs::create_directories(last_folder = file.parent_path());
    if (entry.kind == EntryKind::folder) fs::create_directory(file);
    if (entry.kind == EntryKind::link) fs::create_symlink(entry.target, file);
    if (entry.kind == EntryKind::file) fs::rename(ContentGatherer::place_for(gathered, entry), file);
  }
  // Folders last, since a mode may forbid writing.
  for (const ManifestEntry& entry : std::views::reverse(entries))
    give_mode_and_time(entry, tree / entry.name, purpose);
}

Json size_of_set(const Manifest& entries) {
  Count bytes = 0;
  for (const ManifestEntry& entry : entries) bytes += entry.size;
  return {{"bytes", bytes}, {"files", std::ranges::count(entries, EntryKind::file, &ManifestEntry::kind)}};
}

class ManifestUpload {
 public:
  ManifestUpload(const RequestedJob& job, const Json& request, Manifest manifest)
      : job_(job),
        request_(request),
        inputs_(std::move(manifest)),
        cache_(job.spec.owner_folder, request.value("cache_bytes", Count{0})),
        data_(job.spec.owner_folder) {
    for (const auto& name : job.spec.owed_inputs) {
      if (!std::ranges::binary_search(inputs_, name, {}, &ManifestEntry::name))
        fail("the first run never got its input {}; send that with the rerun, or submit the job anew",
             in_quotes(name));
    }
    for (const DataLink& link : job.spec.data) {
      set_data_apart(link);
      make_way_for(link);
    }
    for (ManifestEntry& entry : inputs_) {
      if (entry.kind == EntryKind::file && job.spec.runs(entry.name) && !entry.is_executable())
        entry.mode = 0755;
    }
  }

  Json fulfil() {
    ContentGatherer gatherer(job_.folder, cache_, data_);
    gatherer.expect(inputs_);
    for (const auto& [id, entries] : new_data_) gatherer.expect(entries);
    gatherer.gather(inputs_, gathered_inputs(job_.folder), Purpose::input);
    for (const auto& [id, entries] : new_data_)
      gatherer.gather(entries, gathered_data(job_.folder, id), Purpose::data);
    if (!gatherer.has_all()) return {{"is_whole", false}, {"missing", gatherer.missing()}};

    for (const auto& [id, entries] : new_data_) install_data(id, entries);
    if (!replace_named_files()) return {{"is_whole", false}, {"needs_other_jobs", true}};
    place_inputs();
    // The cache must hold nothing that a power cut could still undo.
    if (!job_.folder.works_in_own_folder())
      checked(syncfs(open_file(job_.folder.root(), O_RDONLY | O_DIRECTORY).get()), "cannot write");
    const bool has_cached = cache_.take_all_from(job_.folder.contents());
    remove_manifest_drafts(job_.folder);
    return {{"is_whole", true}, {"data", data_sizes_}, {"has_cached", has_cached}};
  }

 private:
  // A set that is on the cluster needs no entries in the manifest.
  void set_data_apart(const DataLink& link) {
    Manifest entries = entries_of_data(inputs_, link.name);
    std::erase_if(inputs_, [&](const ManifestEntry& entry) { return is_at_or_under(entry.name, link.name); });
    if (!entries.empty() && data_id_for(entries) != link.id)
      fail(
          "the job reads {0} as data, but its inputs have other files under that name, whose id would be "
          "{1}; send all of {0} with --data, or leave it out with --skip",
          in_quotes(link.name), data_id_for(entries));
    const size_t name_size = Path(link.name).filename().native().size();
    for (ManifestEntry& entry : entries) entry.name.replace(0, name_size, Path(link.path).filename());

    const std::optional<Manifest> stored = data_.index_if_intact(link.id);
    if (!stored && entries.empty())
      fail("the cluster does not have the data {}, or it has been changed; send it with --data",
           in_quotes(link.name));
    data_sizes_[link.id] = size_of_set(stored ? *stored : entries);
    if (!stored) new_data_[link.id] = std::move(entries);
  }

  // Among the user's files, an earlier job's link to older data gives way once no job needs that data.
  void make_way_for(const DataLink& link) const {
    const Path place = job_.folder.working_directory() / link.name;
    if (job_.folder.works_in_own_folder() || !is_name_taken(place)) return;
    const std::string target = fs::is_symlink(place) ? fs::read_symlink(place) : "";
    if (target == link.path) return;
    const std::string sets = data_folder(job_.spec.owner_folder) + "/";
    if (!target.starts_with(sets))
      fail(
          "the working directory already has another {}; move that away, or leave --data out to read it as "
          "it is",
          in_quotes(link.name));
    const std::string id(split(std::string_view(target).substr(sets.size()), "/").front());
    if (const Json& readers = request_.at("readers_of_data"); readers.contains(id))
      fail("job {} still needs the data that {} leads to; wait for that, or work in another folder",
           readers[id].get<ActivityId>(), in_quotes(link.name));
    fs::remove(place);
  }

  void install_data(const std::string& id, const Manifest& entries) {
    const Path draft = job_.folder.contents() / "set";
    remove_tree(draft);
    make_folder(draft);
    build_tree(entries, gathered_data(job_.folder, id), draft / "files", Purpose::data);
    data_.install(id, draft, entries);
  }

  // Among the user's files, one that was named takes the place of another, as it would if it were sent by
  // itself.
  bool replace_named_files() {
    Manifest others;
    for (ManifestEntry& entry : inputs_) {
      const Path place = job_.folder.working_directory() / entry.name;
      const bool replaces =
          entry.replaces && entry.kind == EntryKind::file && !job_.folder.works_in_own_folder();
      if (!replaces || !is_name_taken(place) ||
          !link_on_way(job_.folder.working_directory(), entry.name).empty()) {
        others.push_back(std::move(entry));
      } else if (!replace_file(entry)) {
        return false;
      }
    }
    inputs_ = std::move(others);
    return true;
  }

  bool replace_file(const ManifestEntry& entry) const {
    if (!request_.contains("other_jobs")) return false;
    Json upload{{"name", entry.name}, {"other_jobs", request_["other_jobs"]}};
    if (entry.mode) upload["mode"] = *entry.mode;
    if (entry.modified) upload["modified"] = entry.modified->text();
    fs::rename(ContentGatherer::place_for(gathered_inputs(job_.folder), entry),
               upload_draft_path(job_.folder, entry.name));
    Draft draft(job_.folder.working_directory() / entry.name, job_.folder.root().native(),
                Draft::AtLink::replace);
    return deliver_upload(job_, upload, draft);
  }

  void place_inputs() const {
    const DraftFolder tree(job_.folder);
    build_tree(inputs_, gathered_inputs(job_.folder), tree.path(), Purpose::input);
    std::set<Path> whole_folders;
    for (const ManifestEntry& entry : inputs_) {
      if (entry.kind == EntryKind::folder) whole_folders.insert(entry.name);
      if (entry.replaces && contains(entry.name, "/"))
        open_file(job_.folder.named_mark(entry.name), O_WRONLY | O_CREAT);
    }
    record_inputs(job_.folder, tree.put_in_place(whole_folders));
  }

  const RequestedJob& job_;
  const Json& request_;
  Manifest inputs_;
  ContentCache cache_;
  DataStore data_;
  std::map<std::string, Manifest> new_data_;  // By id.
  Json data_sizes_ = Json::object();
};

Manifest read_manifest(const Draft& file) {
  try {
    return parse_manifest(inflated_text(file.descriptor(), largest_manifest));
  } catch (const std::runtime_error& error) {
    if (is_transient(error)) throw;
    fail("the manifest cannot be used: {}", error.what());
  }
}

// Each member is known by its contents alone.
void take_members(const JobFolder& job, const Draft& archive) {
  const Path folder = job.contents() / "members";
  remove_tree(folder);
  make_folder(folder);
  require_room(archive.path(), archive.size());
  extract_archive(archive.descriptor(), folder);
  const std::vector<fs::directory_entry> members(fs::recursive_directory_iterator(folder), {});
  for (const fs::directory_entry& member : members) {
    if (member.is_symlink() || !member.is_regular_file()) continue;
    seal_content(member);
    fs::rename(member, job.contents() / digest_of_file(member));
  }
  remove_tree(folder);
}

}  // namespace

void require_contents_name(const std::string& name) {
  const std::string own_name = name.substr(contents_prefix.size());
  const bool is_archive = own_name.ends_with(".tar") && !contains(own_name, "/") && is_plain_path(own_name);
  if (!is_archive && !is_lower_hex(own_name, 64))
    fail("{} must end in the SHA-256 of its contents, in lower case, or in .tar", in_quotes(name));
}

void take_contents(const JobFolder& job, const std::string& name, Draft& draft) {
  if (name.ends_with(".tar")) return take_members(job, draft);
  const std::string digest = Path(name).filename();
  if (draft.size() <= largest_checked_content && digest_of_file(draft.path()) != digest)
    fail("what was sent does not have the SHA-256 {}; the file may have changed meanwhile", digest);
  seal_content(draft.path());
  draft.rename_into_place();
}

Json fulfil_manifest(const RequestedJob& job, const Json& request, const Draft& manifest) {
  return ManifestUpload(job, request, read_manifest(manifest)).fulfil();
}

void remove_manifest_drafts(const JobFolder& job) {
  remove_tree(job.contents());
  remove_tree(gathered_inputs(job));
}

}  // namespace besd
