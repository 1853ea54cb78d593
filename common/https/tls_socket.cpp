#include "common/https/tls_socket.h"

#include <netdb.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <poll.h>
#include <sys/socket.h>

#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

constexpr const char* check_the_settings = "check ca, cert and key in the settings";

void trust_authority(SSL_CTX* context, const ClientSettings& settings) {
  SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
  X509_STORE* store = SSL_CTX_get_cert_store(context);
  // What the settings name is believed, even if it is not a root.
  X509_STORE_set_flags(store, X509_V_FLAG_PARTIAL_CHAIN);
  if (!settings.ca_pem.empty()) {
    for (const Certificate& one : parse_certificates(settings.ca_pem, "ca_pem"))
      X509_STORE_add_cert(store, one.get());
  } else if (settings.ca.empty()) {
    SSL_CTX_set_default_verify_paths(context);
  } else if (std::filesystem::is_directory(settings.ca)) {
    SSL_CTX_load_verify_dir(context, settings.ca.c_str());
  } else {
    check_openssl(SSL_CTX_load_verify_file(context, settings.ca.c_str()) == 1,
                  "cannot use " + settings.ca.string());
  }
}

void show_certificate(SSL_CTX* context, const ClientSettings& settings) {
  check_openssl(SSL_CTX_use_certificate_chain_file(context, settings.cert.c_str()) == 1,
                "cannot use " + settings.cert.string());
  const bool key_fits = SSL_CTX_use_PrivateKey_file(context, settings.key.c_str(), SSL_FILETYPE_PEM) == 1 &&
                        SSL_CTX_check_private_key(context) == 1;
  check_openssl(key_fits, "cannot use the key " + settings.key.string());
}

// OpenSSL's own way of writing to a socket raises SIGPIPE, which bes must keep for its standard output.
BIO* writer_to(int socket) {
  static BIO_METHOD* const method = [] {
    BIO_METHOD* made = BIO_meth_new(BIO_TYPE_SOCKET, "quiet socket");
    BIO_meth_set_create(made, BIO_meth_get_create(BIO_s_socket()));
    BIO_meth_set_destroy(made, BIO_meth_get_destroy(BIO_s_socket()));
    BIO_meth_set_ctrl(made, BIO_meth_get_ctrl(BIO_s_socket()));
    BIO_meth_set_write(made, [](BIO* self, const char* data, int size) {
      const ssize_t sent = send(static_cast<int>(BIO_get_fd(self, nullptr)), data, size, MSG_NOSIGNAL);
      BIO_clear_retry_flags(self);
      if (sent < 0 && errno == EAGAIN) BIO_set_retry_write(self);
      return static_cast<int>(sent);
    });
    return made;
  }();
  BIO* writer = BIO_new(method);
  BIO_set_fd(writer, socket, BIO_NOCLOSE);
  return writer;
}

// The common name counts only if the certificate has no other names, and may then be an address.
bool is_for_host(X509* certificate, const std::string& host, bool is_ip_address) {
  const Handle<GENERAL_NAMES, GENERAL_NAMES_free> names(
      static_cast<GENERAL_NAMES*>(X509_get_ext_d2i(certificate, NID_subject_alt_name, nullptr, nullptr)));
  bool has_other_names = false;
  for (int i = 0; i < sk_GENERAL_NAME_num(names.get()); ++i) {
    const int type = sk_GENERAL_NAME_value(names.get(), i)->type;
    if (type == GEN_DNS || type == GEN_IPADD) has_other_names = true;
  }
  if (is_ip_address && has_other_names) return X509_check_ip_asc(certificate, host.c_str(), 0) == 1;
  unsigned flags = is_ip_address ? X509_CHECK_FLAG_NO_WILDCARDS : X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS;
  if (has_other_names) flags |= X509_CHECK_FLAG_NEVER_CHECK_SUBJECT;
  return X509_check_host(certificate, host.data(), host.size(), flags, nullptr) == 1;
}

[[noreturn]] void give_up() {
  const char* reason = ERR_reason_error_string(ERR_peek_error());
  throw Unreachable(reason != nullptr ? fmt::format("TLS failed: {}", reason) : "the connection broke");
}

// False once the deadline has passed.
bool await_socket(int socket, short events, SteadyTime deadline) {
  while (true) {
    const auto left = std::chrono::ceil<Duration>(deadline - steady_now());
    if (left <= 0ms) return false;
    pollfd awaited{socket, events, 0};
    if (poll(&awaited, 1, static_cast<int>(left.count())) > 0) return true;
  }
}

// Gives the system's number for the error, or 0.
int connect_within(int socket, const addrinfo& address, SteadyTime deadline) {
  if (connect(socket, address.ai_addr, address.ai_addrlen) == 0) return 0;
  if (errno != EINPROGRESS) return errno;
  if (!await_socket(socket, POLLOUT, deadline)) return ETIMEDOUT;
  int error = 0;
  socklen_t size = sizeof error;
  getsockopt(socket, SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

}  // namespace

std::shared_ptr<SSL_CTX> make_client_context(const ClientSettings& settings, bool is_hurried) {
  // The process is about to end whenever that would run.
  OPENSSL_init_ssl(OPENSSL_INIT_NO_ATEXIT, nullptr);
  std::shared_ptr<SSL_CTX> owned(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  SSL_CTX* context = owned.get();
  // HTTP says itself where a message ends.
  SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
  SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER);
  SSL_CTX_set_read_ahead(context, 1);
  // A server may ask for the certificate only once it has seen the path.
  SSL_CTX_set_post_handshake_auth(context, 1);
  SSL_CTX_set_default_read_buffer_len(context, 64 << 10);
  const std::string protocols = "\x08http/1.1" + std::string(is_hurried ? hurried_protocol : "");
  SSL_CTX_set_alpn_protos(context, reinterpret_cast<const unsigned char*>(protocols.data()),
                          protocols.size());
  try {
    trust_authority(context, settings);
    if (settings.proof() == ClientSettings::Proof::certificate) show_certificate(context, settings);
  } catch (const std::runtime_error& error) {
    fail("cannot set up TLS with {}: {}; {}", settings.origin(), error.what(), check_the_settings);
  }
  return owned;
}

TlsSocket::TlsSocket(SSL_CTX* context, const ServerAddress& address, SteadyTime deadline)
    : tls_(SSL_new(context), SSL_free) {
  connect_to(address, deadline);
  shake_hands(address, deadline);
}

void TlsSocket::connect_to(const ServerAddress& address, SteadyTime deadline) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  if (const int error = getaddrinfo(address.host.c_str(), address.port.c_str(), &wanted, &first); error != 0)
    throw Unreachable(fmt::format("cannot resolve {}: {}", address.host, gai_strerror(error)));
  const Handle<addrinfo, freeaddrinfo> found(first);
  int error = 0;
  for (const addrinfo* one = first; one != nullptr; one = one->ai_next) {
    socket_ = Descriptor(socket(one->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
    // An address that drops packets must leave time for the next.
    const SteadyTime own_deadline =
        one->ai_next != nullptr ? std::min(deadline, steady_now() + 3s) : deadline;
    error = socket_ ? connect_within(socket_.get(), *one, own_deadline) : errno;
    if (error == 0) break;
  }
  if (error != 0)
    throw Unreachable(fmt::format("cannot connect: {}", std::generic_category().message(error)));
  const int on = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
}

void TlsSocket::shake_hands(const ServerAddress& address, SteadyTime deadline) {
  SSL* tls = tls_.get();
  SSL_set_bio(tls, BIO_new_socket(socket_.get(), BIO_NOCLOSE), writer_to(socket_.get()));
  // Neither the zone of an IPv6 address nor a name's last dot is in a certificate.
  std::string host = address.host.substr(0, address.host.find('%'));
  if (host.ends_with('.')) host.pop_back();
  const bool is_ip_address =
      Handle<ASN1_OCTET_STRING, ASN1_OCTET_STRING_free>(a2i_IPADDRESS(host.c_str())) != nullptr;
  if (!is_ip_address) SSL_set_tlsext_host_name(tls, host.c_str());
  const auto refuse_certificate = [&](std::string_view cause) {
    fail("cannot set up TLS with https://{}: its certificate is not accepted: {}; {}", address.authority,
         cause, check_the_settings);
  };
  while (true) {
    ERR_clear_error();
    const int result = SSL_connect(tls);
    if (result == 1) break;
    if (const long verdict = SSL_get_verify_result(tls); verdict != X509_V_OK)
      refuse_certificate(X509_verify_cert_error_string(verdict));
    if (!must_wait(result)) give_up();
    wait(deadline);
  }
  // A name that starts with a dot would match all below it.
  X509* certificate = SSL_get0_peer_certificate(tls);
  if (certificate == nullptr || host.starts_with('.') || !is_for_host(certificate, host, is_ip_address))
    refuse_certificate("it is not for the name " + address.host);
}

bool TlsSocket::must_wait(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  if (error == SSL_ERROR_WANT_WRITE) awaits_room_ = true;
  return error == SSL_ERROR_WANT_READ || error == SSL_ERROR_WANT_WRITE;
}

std::optional<size_t> TlsSocket::read(char* buffer, size_t room) {
  ERR_clear_error();
  size_t count = 0;
  if (SSL_read_ex(tls_.get(), buffer, room, &count) == 1) return count;
  if (must_wait(0)) return std::nullopt;
  if (SSL_get_error(tls_.get(), 0) == SSL_ERROR_ZERO_RETURN) return 0;
  give_up();
}

size_t TlsSocket::write(std::string_view data) {
  ERR_clear_error();
  size_t count = 0;
  if (SSL_write_ex(tls_.get(), data.data(), data.size(), &count) == 1 || must_wait(0)) return count;
  give_up();
}

void TlsSocket::wait(SteadyTime deadline) {
  const short events = std::exchange(awaits_room_, false) ? POLLIN | POLLOUT : POLLIN;
  if (!await_socket(socket_.get(), events, deadline)) throw Unreachable("it timed out");
}

const X509* TlsSocket::server_certificate() const { return SSL_get0_peer_certificate(tls_.get()); }

Certificate TlsSocket::authority() const {
  const STACK_OF(X509)* chain = SSL_get0_verified_chain(tls_.get());
  return share_certificate(sk_X509_value(chain, sk_X509_num(chain) - 1));
}

}  // namespace besd
