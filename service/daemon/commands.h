// What besd can be told to do. Each command throws with the cause.
#pragma once

#include "service/daemon/settings.h"

namespace besd {

// How long before its end a certificate is said to be expiring.
constexpr std::chrono::days expiry_warning(30);

// Returns after SIGTERM or SIGINT.
void serve(Settings settings);

void add_user(const Settings& settings, const std::string& name, const std::string& account,
              bool administrator);
void remove_user(const Settings& settings, const std::string& name);
void sign_everyone_out(const Settings& settings);
void list_users(const Settings& settings, bool as_json);
// For nodes, `subjects` may be a hostlist, and `out` is then a folder.
void issue_certificates(const Settings& settings, const std::string& subjects, const std::string& out,
                        Role role, int days);
// `what` is a subject, a hostlist or a serial number.
void revoke_certificates(const Settings& settings, const std::string& what);
void revoke_serial(const Settings& settings, const std::string& serial);
void list_certificates(const Settings& settings, bool as_json);
void back_up(const Settings& settings, const Path& backup);
void restore(const Settings& settings, const Path& backup);
// Asks the running service what it would send now.
void show_due_notices(const Settings& settings, bool with_digest, bool as_json);
// Prints each finding. False if any finding needs attention. The certificate, if given, is looked up as a
// caller.
bool check_installation(const Settings& settings, const Path& certificate);

// For a command that reads the logins. Throws if the logins are an older besd's, and that besd still runs.
void bring_logins_up_to_date(const Settings& settings);
// A state folder may be made before the first start. A mistyped --state looks just the same, so making the
// folder prints a notice.
void make_state_folder(const Settings& settings);
void require_state_folder(const Settings& settings);

// While this object lives, root acts as the owner of the state folder, so that what root makes there is the
// service's.
class ActAsStateOwner {
 public:
  explicit ActAsStateOwner(const Settings& settings);
  ~ActAsStateOwner();

 private:
  bool switched_ = false;
};

}  // namespace besd
