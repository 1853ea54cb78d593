// One file's way to a job, as a plain body. After a broken connection, the upload goes on from where it
// stopped.
#pragma once

#include "client/remote_service.h"

namespace besd {

struct Outgoing {
  std::string name;   // In the job.
  std::string label;  // For the user. Without one, no progress is shown.
  int descriptor = -1;
  std::string query;  // The parameters of the file's PUT, with the leading '?'.
  // Throws if the file has changed. Called before the file's end is sent.
  std::function<void()> check;
  bool may_have_begun = false;  // An earlier command has sent some of these very bytes.
};

// Nothing once the service has taken the file. For a manifest that it cannot fulfil yet, the digests of the
// contents that it lacks.
std::optional<Strings> send_file(RemoteService& service, const std::string& id, const Outgoing& file);

}  // namespace besd
