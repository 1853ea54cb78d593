// These functions find the client's settings, and post one SOAP message to the service.
#pragma once

#include "common/client/https_client.h"
#include "service/model/activity/moves.h"

namespace besd {

struct GlobalOptions {
  std::string config;
  std::string profile;
  std::string endpoint;
  bool json = false;
  bool names_cluster = false;  // A new job's id is printed as in "17@north".
};

// From --config or $BES_CONFIG, or else in the user's configuration folder. The file may not exist.
Path own_settings_file(const GlobalOptions& options);
// By --profile or $BES_PROFILE. Empty if by neither.
std::string chosen_profile(const GlobalOptions& options);
// The names of all profiles. The keys at the top of the file count as the profile "default", unless a profile
// has their endpoint. Empty if there are no settings.
Strings profile_names(const GlobalOptions& options);
// The name of the profile that a command without --profile uses. Empty if there is none.
std::string usual_profile(const GlobalOptions& options);
// Throws if the file has a mistake.
void check_settings_file(const GlobalOptions& options, const std::string& any_profile);
SiteNames site_names_in(const ClientSettings& settings);
// An empty name is the file's own choice.
ClientSettings read_client_settings(const Path& path, const std::string& profile);
// From own_settings_file(), besd's default state folder or /etc/bes. A profile is a table of the file, named
// by --profile, $BES_PROFILE or the key "profile". $X509_USER_PROXY replaces the certificate. $BES_TOKEN is
// used if the profile has no login of its own. Unless an option chooses the service, $BES_URL does, and
// $BES_CA and $BES_TOKEN then override the settings. A password that is needed and missing is asked for.
ClientSettings find_client_settings(const GlobalOptions& options);
// A token cannot make another token. So where a workstation's "bes login" has left a token in a home folder
// that the cluster shares, this function chooses the cluster's own settings for the same service.
GlobalOptions for_making_tokens(GlobalOptions options);
// The WS-Security header for a password. Empty if none is used.
std::string security_header(const ClientSettings& settings);
HttpAnswer post_soap(HttpsClient& client, const std::string& endpoint, std::string_view action,
                     std::string_view message, Resend resend = Resend::never);

}  // namespace besd
