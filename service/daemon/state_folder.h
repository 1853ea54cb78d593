// What besd makes for itself in its state folder.
#pragma once

#include "service/daemon/settings.h"

namespace besd {

// Makes the folder and locks it. Throws if another besd holds the lock.
Descriptor claim_state_folder(const Settings& settings);
// Describes the problem if the state folder lies on a network file system.
std::optional<std::string> problem_with_file_system(const Path& state);
// Renews the administrator's certificate, and the server's unless the site has its own. Gives when the next
// renewal is due.
Time renew_own_certificates(const Settings& settings);
// Makes the authority, a server certificate and the two administrators, where missing or about to expire.
// Gives the administrator's password.
std::string provision(const Settings& settings);
// The URL of /bes, as a client on this machine should use it.
std::string local_endpoint(const Settings& settings, int port);
// For every client and agent that logs in with MUNGE, or else through the login socket.
std::string shared_client_settings(const Settings& settings);
// Writes the administrator's client.toml.
void write_client_settings(const Settings& settings, int port, const std::string& password);

}  // namespace besd
