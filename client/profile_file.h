// Writes one profile into a user's client.toml. All else in the file stays as it was typed, comments
// included.
#pragma once

#include "common/client/client_settings.h"

namespace besd {

class ProfileFile {
 public:
  // Throws if the file could not take the profile.
  ProfileFile(const Path& path, std::string profile);

  const Path& path() const { return path_; }
  // Replaces any profile of the same name. True if the saved profile is the file's default.
  bool save(const ClientSettings& settings) const;

 private:
  Path write_draft(const ClientSettings& settings) const;

  Path path_;
  std::string profile_;
};

}  // namespace besd
