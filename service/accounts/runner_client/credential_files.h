// Staging passwords, one file for each job, apart from the store and so from the store's backups.
#pragma once

#include "common/files.h"
#include "service/model/activity/job_spec.h"

namespace besd {

class CredentialFiles {
 public:
  explicit CredentialFiles(Path folder) : folder_(std::move(folder)) { make_folder(folder_); }

  void save(const std::string& tag, const Credentials& credentials) const {
    write_file_atomically(folder_ / tag, encode(credentials));
  }
  // Encoded, as the runner takes credentials.
  std::string load(const std::string& tag) const {
    return std::filesystem::exists(folder_ / tag) ? read_file(folder_ / tag) : encode(Credentials{});
  }
  void erase(const std::string& tag) const {
    std::error_code read_only;
    std::filesystem::remove(folder_ / tag, read_only);
  }
  Strings tags() const {
    Strings names;
    for (const Path& file : entries_of(folder_)) names.push_back(file.filename());
    return names;
  }

 private:
  Path folder_;
};

}  // namespace besd
