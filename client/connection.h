// These functions find the client's settings, and post one SOAP message to the service.
#pragma once

#include "common/https_client.h"

namespace besd {

struct GlobalOptions {
  std::string config;
  std::string profile;
  std::string endpoint;
  bool json = false;
};

// From --config, $BES_CONFIG, the user's configuration folder or besd's default state folder.
// A profile is a table of that file, named by --profile, $BES_PROFILE or the key "profile".
// $X509_USER_PROXY replaces the certificate.
ClientSettings find_client_settings(const GlobalOptions& options);
// The WS-Security header for a password. Empty if a certificate is used.
std::string security_header(const ClientSettings& settings);
HttpAnswer post_soap(HttpsClient& client, const std::string& endpoint, std::string_view action,
                     std::string_view message);

}  // namespace besd
