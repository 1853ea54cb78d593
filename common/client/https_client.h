// Requests to the service, through libcurl, with the login that the settings name.
#pragma once

#include <functional>

#include "common/client/client_settings.h"
#include "common/x509.h"

namespace besd {

// No answer came, or the answer says to try again. The request may or may not have been carried out.
struct Unreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The connection was not made in time, so the request was not sent.
struct SlowToConnect : Unreachable {
  using Unreachable::Unreachable;
};

struct HttpAnswer {
  long status = 0;
  std::string body;
  bool invites_retry = false;  // The answer has a Retry-After.
  std::string entity_tag;

  // A proxy answers 502 or 504 when the service is away, and also when the service's answer was lost.
  bool says_service_is_away() const { return status >= 502 && status <= 504; }
};

// For a request whose bodies are too long to hold. Either function may throw to end the request.
struct HttpStreams {
  std::uint64_t size_to_send = 0;
  // Fills the buffer with the next bytes, and gives the number of bytes.
  std::function<size_t(char* buffer, size_t room)> send;
  // Gets the body of a success, with the answer's status and headers. Any other body goes into the answer.
  std::function<void(const HttpAnswer& answer, std::string_view data)> receive;
};

// Whether a request may be sent again when a kept connection closes before any answer has come. The server
// may have carried the request out, so only a question or a request with a key may be resent.
enum class Resend { never, if_unanswered };

constexpr Duration usual_connect_timeout = 20s;

// The client keeps one connection. Every URL must be at the settings' endpoint.
class HttpsClient {
 public:
  explicit HttpsClient(ClientSettings settings, Duration timeout = 10min);
  HttpAnswer send(const char* method, const std::string& url, const Strings& headers, std::string_view body,
                  Resend resend = Resend::never);
  // A PUT if there is something to send, and otherwise a GET. The timeout counts only while no bytes move.
  HttpAnswer stream(const std::string& url, const Strings& headers, const HttpStreams& streams);

  // The root that the server's certificate was verified against, once there has been an answer.
  const Certificate& authority() const { return authority_; }

  // Called at least once a second during a request, and after a signal. Throw to end the request.
  std::function<void()> while_waiting;
  const char* trust_advice =
      "check ca, cert and key in the settings, or $BES_CA";  // If TLS cannot be set up.
  Duration connect_timeout = usual_connect_timeout;          // With the handshake.

 private:
  struct Request;
  class Transfer;

  HttpAnswer perform(const Request& request);
  void demand_token_proof();
  std::string token() const;
  // The lines of the login, for the server that has shown `server_certificate_`.
  Strings login_headers() const;

  const ClientSettings settings_;
  const Duration timeout_;
  const std::shared_ptr<void> curl_;  // libcurl's handle, which holds the connection.
  Certificate server_certificate_;    // Of the last connection.
  Certificate authority_;
  std::string key_pem_;       // Read once, so that a passphrase is asked for once.
  std::string munge_secret_;  // The answer to our last MUNGE credential, good on any connection.
  std::string token_maker_;   // The fingerprint of the server that has proved that it made the token.
};

}  // namespace besd
