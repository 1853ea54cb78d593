// What a site says about any batch scheduler.
#pragma once

#include "common/files.h"
#include "service/model/placement/rank.h"

namespace besd {

struct BatchSettings {
  Duration poll_interval = 5s;
  Policy policy = Policy::scheduler;
  Duration steer_for = 10s;  // How long a waiting job stays pinned to the node that the policy chose.
  Duration file_wait = 90s;  // How long a shared file system may take to show what a node wrote.
  Duration settle = 300s;    // A job that has run for less gets no advice, and so needs no details.
  bool only_watches = false;
  std::string own_account;     // The service's account.
  bool sees_all_jobs = false;  // Even where the scheduler keeps jobs private.
  Path records_privacy_file;   // Remembers whether the accounting's records are private.
  Path privacy_file;           // Remembers whether jobs are private, for a start while the scheduler is down.
};

}  // namespace besd
