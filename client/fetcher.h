// Gives a job's files their places here. A file or a link that is there stays, unless the user gave that very
// name or asked to overwrite. One file's failure costs the other files nothing.
#pragma once

#include "client/activity_folder.h"
#include "client/job_listing.h"
#include "client/small_files.h"

namespace besd {

struct Fetched {
  Strings written;
  Strings left_out;
  bool has_failure = false;
};

// Where one job's files go.
struct Destination {
  Path folder;
  ActivityFolder* own = nullptr;  // If the folder is an "activity-ID", or an element's inside it.
};

class Fetcher {
 public:
  Fetcher(RemoteService& service, bool overwrites, bool with_inputs = false);

  // "activity-ID" in the folder. An element that was not named by its own id gets a folder in its array's
  // folder.
  Destination own_folder(const Path& folder, const Activity& job, bool is_named);
  // Says why, and gives false, if the job's files are gone.
  bool has_files(const Activity& job);
  void fetch_all(const Activity& job, const Destination& to);
  void fetch_matches(const Activity& job, const std::vector<std::pair<std::string, Destination>>& patterns);
  // Sums up the complaints that were too many to say.
  Fetched finish();

 private:
  void fetch(const Activity& job, const std::vector<Wanted>& all, const Destination& to,
             const std::string& pattern);
  void fetch_file(const Activity& job, const Wanted& wanted, const Destination& to, bool is_named,
                  SmallFiles& small_files);
  bool has_already(const Activity& job, const Wanted& wanted, const Destination& to) const;
  void complain(const Activity& job, const std::string& why);
  bool attempt(const Activity& job, const Path& file, const std::function<void()>& step);

  RemoteService& service_;
  const bool overwrites_;
  const bool with_inputs_;  // Also fetch the inputs that the job did not change.
  std::map<Path, ActivityFolder> own_folders_;
  Fetched fetched_;
  size_t element_complaints_ = 0;
  std::set<std::int64_t> unsaid_elements_;
};

}  // namespace besd
