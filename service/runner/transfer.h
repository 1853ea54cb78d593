// Moving one file with libcurl, within the site's rules.
#pragma once

#include "service/activity/staging_rules.h"
#include "service/runner/operations.h"

namespace besd {

struct TransferStopped {};

struct RemoteFile {
  std::string uri;
  std::optional<Credential> credential;
};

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
