// A client's TLS connection. It never blocks but in wait(), so that its user can read while it writes.
#pragma once

#include "common/https/client_settings.h"
#include "common/x509.h"

namespace besd {

// No answer came, or one that says to try again. The request may or may not have been carried out.
struct Unreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// In a handshake's list of protocols, this tells besd that a person is waiting.
constexpr std::string_view hurried_protocol = "\3bes";

// With the settings' authority and certificate. Throws if a file cannot be used.
std::shared_ptr<SSL_CTX> make_client_context(const ClientSettings& settings, bool is_hurried);

// Each function throws Unreachable if the connection fails.
class TlsSocket {
 public:
  // Checks the server's certificate and name, and throws a plain error if it cannot be believed.
  TlsSocket(SSL_CTX* context, const ServerAddress& address, SteadyTime deadline);
  TlsSocket(const TlsSocket&) = delete;

  // Nothing if it must wait. 0 at the end of the connection.
  std::optional<size_t> read(char* buffer, size_t room);
  // 0 if it must wait, and the same bytes must then be given again.
  size_t write(std::string_view data);
  // For something to read, or for what the last call lacked.
  void wait(SteadyTime deadline);

  const X509* server_certificate() const;
  // The root that it was verified against.
  Certificate authority() const;

 private:
  void connect_to(const ServerAddress& address, SteadyTime deadline);
  void shake_hands(const ServerAddress& address, SteadyTime deadline);
  // Whether a call that did not succeed need only wait.
  bool must_wait(int result);

  Descriptor socket_;
  std::shared_ptr<SSL> tls_;
  bool awaits_room_ = false;
};

}  // namespace besd
