// What a job's folder holds, and which of the entries a fetch takes.
#pragma once

#include "client/remote_service.h"
#include "common/path_pattern.h"
#include "service/model/activity/file_entries.h"

namespace besd {

// One thing to fetch.
struct Wanted {
  std::string name;                 // The local name, under the destination folder.
  FileEntry entry;                  // For a link that brings its data, the target's entry.
  bool is_link_to_nothing = false;  // The link stays a link, though its target is not fetched.
};

std::vector<FileEntry> list_job_folder(RemoteService& service, const std::string& id);

class JobListing {
 public:
  JobListing(RemoteService& service, const std::string& id);

  // In each list a folder comes before what the folder holds. A link whose target is not in the list brings
  // that target, if the target is one of the job's files.
  std::vector<Wanted> everything(bool with_inputs) const;
  // A name that exists stands for itself, whatever characters it has. A link that is named is followed.
  std::vector<Wanted> matches(const std::string& pattern) const;
  // The links to folders in which the pattern could have matched.
  Strings links_passed_over(const std::string& pattern) const;

 private:
  const FileEntry* with_links_followed(const Path& name) const;
  std::vector<Wanted> tree(const FileEntry& top, const Path& name) const;
  std::vector<Wanted> with_targets(const std::vector<Wanted>& chosen, bool follows_folders,
                                   bool is_everything = false) const;

  std::map<Path, FileEntry> entries_;
};

}  // namespace besd
