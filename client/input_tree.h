// Finds the local files that --in or --data names. A link that is named is followed. A link in a folder stays
// a link if its target is sent too. If not, a link to a file brings that file, and any other link is reported
// to the user.
#pragma once

#include "client/exclusions.h"
#include "service/model/activity/manifest.h"

namespace besd {

// The name that a local file or folder has in the job's folder.
std::string name_in_job(const Path& file);
// The files and folders that a name or a pattern stands for. Throws if there is none.
Strings files_named(std::string_view option, const std::string& argument);

struct LocalInput {
  Path file;
  std::string stamp;
  ManifestEntry entry;  // With no digest yet.
};

// By each input's name in the job.
using LocalInputs = std::map<std::string, LocalInput>;

// Each argument is a file, a folder or a pattern. What lies in the `data` paths is left out. Both functions
// throw unless all can be sent.
LocalInputs find_inputs(const Strings& arguments, const Strings& data, Exclusions& exclusions);
LocalInputs find_data(const std::string& path, Exclusions& exclusions);

}  // namespace besd
