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

// What every transfer of one task works within.
struct TransferTerms {
  StagingRules rules;
  TaskFiles task;
  std::string writer;  // Tells this job's drafts from another job's.

  void require_allowed_size(off_t bytes) const;
};

// download() and upload() retry failures that may pass, and throw with the cause, or TransferStopped.
void download(const TransferTerms& terms, const RemoteFile& source, const Draft& draft);
// Not for a target on this machine.
void upload(const TransferTerms& terms, int file, const RemoteFile& target, Creation creation);

}  // namespace besd
