// Keeps the states of some activities at one service current, asking only for what has changed.
#pragma once

#include "client/remote_service.h"

namespace besd {

class Follower {
 public:
  Follower() = default;
  Follower(RemoteService& service, const Strings& ids) { add(service, ids); }

  // Throws if an id is unknown.
  void add(RemoteService& service, const Strings& ids);
  Strings unfinished() const;
  bool have_all_finished() const;
  void wait_for_news(RemoteService& service, Count seconds);

  std::map<std::string, Activity> latest;

 private:
  std::string cursor_ = "0";
};

}  // namespace besd
