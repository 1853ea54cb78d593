// What bes and bes-agent need to reach the service: the keys of client.toml.
#pragma once

#include "common/settings_file.h"

namespace besd {

struct ClientSettings {
  std::string endpoint;
  Path ca;             // A file, or a hashed folder. If empty, the system's authorities.
  std::string ca_pem;  // Or else the authority's certificate itself.
  std::string token;
  Path munge_socket;
  Path login_socket;
  Path cert;
  Path key;
  std::string user;
  std::string password;
  // Where the token is from, if the token and the endpoint come from different places. The server must then
  // prove that it made the token before the token is sent.
  std::string token_source;

  // This site's own names for what a job is submitted with.
  std::string partition;
  std::string project;
  std::string qos;

  // Of the proofs that the settings have, the first in this order is used.
  enum class Proof { token, munge, socket, certificate, password, none };
  Proof proof() const;

  static ClientSettings read(const SettingsTable& file);
  // "https://host:port", without the path.
  std::string origin() const;
  // The origin, and any prefix under which a proxy serves besd. The JSON routes and the page are below this
  // URL.
  std::string base_url() const;
  // Whether a server at another endpoint, if these settings accept its certificate, must be the same service.
  bool is_same_service(const std::string& other_endpoint) const;
};

// Where besd keeps its state when it is given no settings.
Path default_state_folder();

}  // namespace besd
