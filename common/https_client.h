// What bes and bes-agent need to reach the service: client.toml, and one kept connection.
#pragma once

#include "common/settings_file.h"

namespace besd {

struct ClientSettings {
  std::string endpoint;
  Path ca;  // A file, or a hashed folder. If empty, the system's authorities.
  Path cert;
  Path key;
  std::string user;
  std::string password;

  static ClientSettings read(const SettingsTable& file);
  // "https://host:port", without the path.
  std::string origin() const;
};

// Where besd keeps its state when it is given no settings.
Path default_state_folder();

struct HttpAnswer {
  long status = 0;
  std::string body;
  bool may_pass = false;  // It has a Retry-After.
};

// No answer came, or one that says to try again. The request may or may not have been carried out.
struct Unreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Checks the server's certificate and name. Uses the password only if there is no certificate.
class HttpsClient {
 public:
  explicit HttpsClient(const ClientSettings& settings, long timeout_seconds = 600);
  HttpAnswer send(const char* method, const std::string& url, const Strings& headers, std::string_view body);

 private:
  std::shared_ptr<void> curl_;
};

}  // namespace besd
