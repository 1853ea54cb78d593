// One kept connection to the service. It is Beast's parser over OpenSSL, since libcurl and the thirty
// libraries behind it take longer to load than squeue takes to run.
#pragma once

#include <functional>

#include "common/https/tls_socket.h"

namespace besd {

struct HttpAnswer {
  long status = 0;
  std::string body;
  bool may_pass = false;  // It has a Retry-After.
  std::string entity_tag;
  std::string munge_secret;

  // A proxy answers 502 or 504 when the service is away, and also when its answer was lost.
  bool says_service_is_away() const { return status >= 502 && status <= 504; }
};

// For a request whose bodies are too long to hold. Either function may throw to end it.
struct HttpStreams {
  std::uint64_t size_to_send = 0;
  // Fills the buffer with what comes next, and says how much that was.
  std::function<size_t(char* buffer, size_t room)> send;
  // Gets the body of a success, with the answer as far as it is known. Any other body goes into the answer.
  std::function<void(const HttpAnswer& answer, std::string_view data)> receive;
};

// Whose connection it is. besd lets a person's go before the agents'.
enum class Asker { person, agent };

// Whether a request may be sent again when a kept connection closes before any answer has come. The server
// may have carried it out, so only a question or a request with a key may.
enum class Resend { never, if_unanswered };

// All of its URLs are at the settings' endpoint.
class HttpsClient {
 public:
  explicit HttpsClient(ClientSettings settings, Duration timeout = 10min, Asker asker = Asker::person);
  HttpAnswer send(const char* method, const std::string& url, const Strings& headers, std::string_view body,
                  Resend resend = Resend::never);

  // A PUT if it has something to send, and otherwise a GET. It may take any time, as long as it moves.
  HttpAnswer stream(const std::string& url, const Strings& headers, const HttpStreams& streams);

  // The root that the server's certificate was verified against, once there has been an answer.
  const Certificate& authority() const { return authority_; }

 private:
  struct Request;
  HttpAnswer perform(const Request& request);
  HttpAnswer deliver(const Request& request);
  bool has_usable_connection();
  void connect(const ServerAddress& address);
  bool awaits_token_proof() const;
  void demand_token_proof(const ServerAddress& address);
  std::string token() const;
  std::string authorization(const ServerAddress& address);
  std::string head_of(const Request& request, const ServerAddress& address);

  const ClientSettings settings_;
  const Duration timeout_;
  const Asker asker_;
  std::shared_ptr<SSL_CTX> context_;
  std::unique_ptr<TlsSocket> socket_;
  std::string munge_secret_;  // The answer to our last MUNGE credential. It is good on any connection.
  Strings token_makers_;      // The fingerprints of the servers that have proved that they made the token.
  Certificate authority_;
};

}  // namespace besd
