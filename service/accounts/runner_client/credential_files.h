// A job's staging passwords and its caller's variables, apart from the store and so from the store's backups.
#pragma once

#include "common/files.h"
#include "common/json.h"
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
  void save_variables(const std::string& tag, const Variables& variables) const {
    write_file_atomically(variables_file(tag), pack(variables));
  }
  // The request gets no "caller_variables" if they have been lost, as they are by a restore on another
  // machine.
  void add_variables(const std::string& tag, Json& request) const {
    if (std::filesystem::exists(variables_file(tag)))
      request["caller_variables"] = unpack(read_file(variables_file(tag)));
  }
  void erase(const std::string& tag) const {
    std::error_code read_only;
    std::filesystem::remove(folder_ / tag, read_only);
    std::filesystem::remove(variables_file(tag), read_only);
  }
  Strings tags() const {
    Strings names;
    for (const Path& file : entries_of(folder_)) names.push_back(file.stem());
    return names;
  }

 private:
  Path variables_file(const std::string& tag) const { return folder_ / (tag + ".variables"); }

  Path folder_;
};

}  // namespace besd
