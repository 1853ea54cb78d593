// This probe reads the resources and traits that a site declares, either in the settings or in a
// file that a script keeps current.
#pragma once

#include "common/settings_file.h"
#include "dynattrs/probes/device.h"

namespace besd {

struct Declared {
  Strings traits;
  Devices devices;
  std::string problem;  // Why some devices or measurements are missing.
};

// The keys `traits` and `resources` of a table.
Declared read_declared(const SettingsTable& table);
std::vector<Path> site_files_in(const Path& folder);
// A file with just the keys `traits` and `resources`. A utilisation in a file that is no longer kept current
// is dropped.
Declared read_site_file(const Path& file, Time now);

}  // namespace besd
