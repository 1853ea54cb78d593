// One file's way to a job, as a plain body. It goes on from where a broken connection left it.
#pragma once

#include "client/remote_service.h"

namespace besd {

struct Outgoing {
  std::string name;   // In the job.
  std::string label;  // For the user.
  int descriptor = -1;
  std::string query;  // The parameters of its PUT, with their '?'.
  // Throws if the file is no longer what it was. Called before its end is sent.
  std::function<void()> check;
  bool may_have_begun = false;  // An earlier command has sent some of these very bytes.
};

void send_file(RemoteService& service, const std::string& id, const Outgoing& file);

}  // namespace besd
