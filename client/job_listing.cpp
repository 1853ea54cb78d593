#include "client/job_listing.h"

#include <deque>

#include "client/commands.h"

namespace besd {

namespace {

bool is_within(const Path& name, const Path& top) {
  return name == top || name.native().starts_with(top.native() + "/");
}

Path plain_name(const Path& name) { return (name / ".").lexically_normal().parent_path(); }

}  // namespace

std::vector<FileEntry> list_job_folder(RemoteService& service, const std::string& id) {
  std::string records;
  while (true) {
    FilePart part;
    with_retries([&] { part = service.read_file(id, "dated-entries", "", records.size()); });
    records += part.data;
    if (part.data.empty() || records.size() >= part.size) break;
  }
  return parse_entries(records);
}

JobListing::JobListing(RemoteService& service, const std::string& id) {
  for (const FileEntry& entry : list_job_folder(service, id)) entries_.emplace(entry.name, entry);
}

std::vector<Wanted> JobListing::everything(bool with_inputs) const {
  std::vector<Wanted> chosen;
  for (const auto& [name, entry] : entries_) {
    if (with_inputs || !entry.is_input) chosen.push_back({name, entry});
  }
  return with_targets(chosen, /*follows_folders=*/true, /*is_everything=*/true);
}

std::vector<Wanted> JobListing::matches(const std::string& pattern) const {
  if (const FileEntry* named = with_links_followed(pattern))
    return with_targets(tree(*named, pattern), /*follows_folders=*/true);
  // The link leads out of the job's folder, or nowhere.
  if (entries_.contains(pattern)) return {};
  const PathPattern wanted(pattern);
  std::vector<Wanted> chosen;
  for (const auto& [name, entry] : entries_) {
    if (wanted.covers(name)) chosen.push_back({name, entry});
  }
  return with_targets(chosen, /*follows_folders=*/true, /*is_everything=*/pattern == ".");
}

Strings JobListing::links_passed_over(const std::string& pattern) const {
  const PathPattern wanted(pattern);
  Strings links;
  if (with_links_followed(pattern) != nullptr) return links;
  for (const auto& [name, entry] : entries_) {
    if (entry.kind != EntryKind::link || wanted.covers(name) || !wanted.may_match_inside(name)) continue;
    const FileEntry* target = with_links_followed(name);
    if (target == nullptr || target->kind == EntryKind::folder) links.push_back(name);
  }
  return links;
}

// Null if there is no such entry, or the way leaves the job's folder.
const FileEntry* JobListing::with_links_followed(const Path& name) const {
  int links_left = 40;
  std::deque<Path> steps(name.begin(), name.end());
  Path place;
  while (!steps.empty()) {
    const Path step = steps.front();
    steps.pop_front();
    const Path next = plain_name(place / step);
    const auto found = entries_.find(next);
    if (found == entries_.end() && !next.empty()) return nullptr;
    if (next.empty() || found->second.kind != EntryKind::link) {
      place = next;
      continue;
    }
    if (--links_left == 0) return nullptr;
    const Path target = found->second.target;
    steps.insert(steps.begin(), target.begin(), target.end());
  }
  return place.empty() ? nullptr : &entries_.at(place);
}

// The entry and all below it, under another name.
std::vector<Wanted> JobListing::tree(const FileEntry& top, const Path& name) const {
  std::vector<Wanted> all;
  for (auto next = entries_.find(top.name); next != entries_.end() && is_within(next->first, top.name);
       ++next)
    all.push_back({plain_name(name / next->first.lexically_relative(top.name)), next->second});
  return all;
}

// Inside a folder that a link has brought, no link brings a further folder. So a loop of links ends.
std::vector<Wanted> JobListing::with_targets(const std::vector<Wanted>& chosen, bool follows_folders,
                                             bool is_everything) const {
  std::set<Path> names;
  if (is_everything) names.emplace();
  for (const Wanted& one : chosen) names.insert(one.name);
  std::vector<Wanted> all;
  for (const Wanted& one : chosen) {
    const FileEntry& entry = one.entry;
    if (entry.kind != EntryKind::link ||
        names.contains(plain_name(Path(one.name).parent_path() / entry.target))) {
      all.push_back(one);
      continue;
    }
    const FileEntry* target = with_links_followed(entry.name);
    const bool is_folder = target != nullptr && target->kind == EntryKind::folder;
    if (target == nullptr || (is_folder && (!follows_folders || is_within(entry.name, target->name)))) {
      all.push_back({one.name, entry, true});
      continue;
    }
    for (Wanted& brought : with_targets(tree(*target, one.name), /*follows_folders=*/false)) {
      brought.entry.is_input = entry.is_input;
      all.push_back(std::move(brought));
    }
  }
  return all;
}

}  // namespace besd
