// The local files that a job is sent with. Large files go singly, as do a few that are named one by one. All
// else, with folders and links, goes in tar archives, since each request starts a process at the service.  A
// link that is named is followed. A link in a folder stays a link if its target is sent too. If not, a link
// to a file brings that file, and any other link is reported to the user.
#pragma once

#include <functional>
#include <map>

#include "client/remote_service.h"

namespace besd {

// The name that a local file or folder has in the job's folder.
std::string name_in_job(const Path& file);

class Inputs {
 public:
  // Each is a file, a folder or a pattern. Throws unless all can be sent.
  Inputs(const Strings& arguments, const std::string& standard_input);

  Awaited awaited() const;
  // A digest of all the files' names and contents. Empty if there are no files.
  std::string digest() const;
  // Throws if a file has changed since this object was made, before the service can take the file for whole.
  void upload(RemoteService& service, const Submitted& submitted) const;

 private:
  struct Input {
    Path file;
    std::string stamp;
    bool is_named = false;    // Named singly, so the input may replace a file in the job's working directory.
    bool stays_link = false;  // Any other link is followed.
  };
  struct Archive {
    Path base;
    bool follows_links = false;
    Strings members;  // Paths under `base`, which are also the members' names in the job.
    Count bytes = 0;
  };

  void add_named(const Path& argument, bool is_one_of_many);
  void add_entry(const Path& base, const std::string& name, bool is_named);
  void add_links();
  void add_private_folders();
  void add_file(const Path& base, const std::string& name, bool is_named);
  void add_member(const Path& base, const std::string& member, Count bytes, bool follows_link = false);
  Input& take_name(const std::string& name, const Path& file);
  void send_archive(RemoteService& service, const std::string& id, size_t number) const;

  std::map<std::string, Input> all_;  // By each input's name in the job.
  Strings singles_;
  std::vector<Archive> archives_;
  size_t first_early_archive_ = 0;  // The archives from this index on go before all else.
  std::vector<std::pair<Path, std::string>> folders_;
  std::vector<std::pair<Path, std::string>> links_;           // The links that were found in folders.
  std::vector<std::pair<Path, std::string>> links_to_files_;  // The links that bring their target's data.
  Descriptor piped_;
};

}  // namespace besd
