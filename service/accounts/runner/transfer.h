// Moving one file with libcurl, within the site's rules.
#pragma once

#include "service/accounts/runner/operations.h"
#include "service/model/activity/staging_rules.h"

namespace besd {

struct TransferStopped {};

struct RemoteFile {
  std::string uri;
  std::optional<Credential> credential;
};

// "file://./NAME" stands for a file in the working directory. Any other URI stays as it is.
std::string absolute_uri(const std::string& uri, const JobFolder& folder);
// Nothing unless the scheme is "file".
std::optional<Path> local_path(const std::string& uri);

// Each retries what may pass, and throws with the cause, or TransferStopped.
class FileMover {
 public:
  FileMover(StagingRules rules, const TaskFiles& task) : rules_(std::move(rules)), task_(task) {}

  // Continues from what the file already holds, where the server can.
  void download(const RemoteFile& remote, int file) const;
  void upload(int file, const RemoteFile& remote, Creation creation) const;

 private:
  StagingRules rules_;
  TaskFiles task_;
};

}  // namespace besd
