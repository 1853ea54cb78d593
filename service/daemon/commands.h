// What besd can be told to do. Each throws with the cause.
#pragma once

#include "service/daemon/settings.h"

namespace besd {

// Returns after SIGTERM or SIGINT.
void serve(Settings settings);

void add_user(const Settings& settings, const std::string& name, const std::string& account,
              bool administrator);
void remove_user(const Settings& settings, const std::string& name);
void issue_certificate(const Settings& settings, const std::string& subject, const std::string& prefix,
                       Role role, int days);
void revoke_certificate(const Settings& settings, const std::string& subject);
void back_up(const Settings& settings, const Path& backup);
void restore(const Settings& settings, const Path& backup);
void roll_back(const Settings& settings);
// Prints each finding. False if any needs attention. The certificate, if given, is looked up as a caller.
bool check_installation(const Settings& settings, const Path& certificate);

// While this lives, root acts as the owner of the state folder, so that what it makes there is the service's.
class ActAsStateOwner {
 public:
  explicit ActAsStateOwner(const Settings& settings);
  ~ActAsStateOwner();

 private:
  bool switched_ = false;
};

}  // namespace besd
