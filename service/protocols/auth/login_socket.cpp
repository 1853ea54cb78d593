#include "service/protocols/auth/login_socket.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include "common/hmac.h"
#include "common/text.h"
#include "common/threads.h"
#include "common/unix_socket.h"

namespace besd {

namespace {

// A client asks anew for each request. A slow request's credential is read only once its body has come.
constexpr std::int64_t credential_lasts_seconds = 600;

std::int64_t steady_seconds_now() { return steady_now().time_since_epoch() / 1s; }

}  // namespace

LoginSocket::LoginSocket(const Path& path)
    : listener_(listen_on_socket(path, 0666)),
      thread_([this](const std::stop_token& stop) { serve(stop); }) {}

LoginSocket::~LoginSocket() {
  thread_.request_stop();
  shutdown(listener_.get(), SHUT_RDWR);
}

std::optional<uid_t> LoginSocket::uid_in(std::string_view credential, const X509* server) const {
  const auto parts = split(credential, ".");
  if (parts.size() != 3) return std::nullopt;
  const std::string callers_key = hmac_hex(key_, credential.substr(0, credential.rfind('.')));
  if (!is_hmac_of(parts[2], callers_key, fingerprint_of(server))) return std::nullopt;
  if (steady_seconds_now() >= parse_number<std::int64_t>(parts[1]).value_or(0)) return std::nullopt;
  return parse_number<uid_t>(parts[0]);
}

void LoginSocket::serve(const std::stop_token& stop) const {
  name_this_thread("login-socket");
  while (!stop.stop_requested()) {
    const Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
    ucred caller{};
    socklen_t size = sizeof caller;
    if (!connection || getsockopt(connection.get(), SOL_SOCKET, SO_PEERCRED, &caller, &size) != 0) {
      std::this_thread::sleep_for(10ms);  // We may be out of descriptors.
      continue;
    }
    const std::string claim =
        fmt::format("{}.{}", caller.uid, steady_seconds_now() + credential_lasts_seconds);
    const std::string answer = claim + "." + hmac_hex(key_, claim);
    send(connection.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

}  // namespace besd
