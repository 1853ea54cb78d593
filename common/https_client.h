// What bes and bes-agent need to reach the service: client.toml, and one kept connection.
#pragma once

#include <functional>

#include "common/settings_file.h"
#include "common/x509.h"

namespace besd {

struct ClientSettings {
  std::string endpoint;
  Path ca;             // A file, or a hashed folder. If empty, the system's authorities.
  std::string ca_pem;  // Or else the authority's certificate itself.
  std::string token;
  Path munge_socket;
  Path cert;
  Path key;
  std::string user;
  std::string password;

  // Of those that are set, the first is used.
  enum class Proof { token, munge, certificate, password, none };
  Proof proof() const;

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
  std::string entity_tag;
};

// For a request whose bodies are too long to hold. Either function may throw to end it.
struct HttpStreams {
  std::uint64_t size_to_send = 0;
  // Fills the buffer with what comes next, and says how much that was.
  std::function<size_t(char* buffer, size_t room)> send;
  // Gets the body of a success, with the answer as far as it is known. Any other body goes into the answer.
  std::function<void(const HttpAnswer& answer, std::string_view data)> receive;
};

// No answer came, or one that says to try again. The request may or may not have been carried out.
struct Unreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Checks the server's certificate and name.
class HttpsClient {
 public:
  explicit HttpsClient(const ClientSettings& settings, long timeout_seconds = 600);
  HttpAnswer send(const char* method, const std::string& url, const Strings& headers, std::string_view body);

  // A PUT if it has something to send, and otherwise a GET. It may take any time, as long as it moves.
  HttpAnswer stream(const std::string& url, const Strings& headers, const HttpStreams& streams);

  // The root that the server's certificate was verified against, once there has been an answer.
  const Certificate& authority() const { return authority_; }

 private:
  struct Call;
  HttpAnswer perform(const std::string& url, const Strings& headers, const HttpStreams& streams);

  std::shared_ptr<void> curl_;
  long timeout_seconds_;
  std::string token_;
  Path munge_socket_;
  bool is_known_by_munge_ = false;  // The kept connection's credential was accepted.
  Certificate authority_;
};

}  // namespace besd
