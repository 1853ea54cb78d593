#include "common/unix_socket.h"

#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "common/failure.h"

namespace besd {

namespace {

Descriptor new_unix_socket() {
  return Descriptor(checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "cannot make a socket"));
}

sockaddr_un address_of_socket(const Path& path) {
  sockaddr_un address{.sun_family = AF_UNIX};
  if (path.native().size() >= sizeof address.sun_path)
    throw std::system_error(ENAMETOOLONG, std::generic_category(), "cannot use the socket " + path.string());
  path.native().copy(address.sun_path, sizeof address.sun_path);
  return address;
}

}  // namespace

void set_socket_deadline(int socket, Duration deadline) {
  const timeval limit{deadline / 1s, 0};
  setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof limit);
  setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof limit);
}

Descriptor connect_to_socket(const Path& path, Duration deadline) {
  Descriptor connection = new_unix_socket();
  set_socket_deadline(connection.get(), deadline);
  const sockaddr_un address = address_of_socket(path);
  checked(connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address),
          "cannot reach", path.native());
  return connection;
}

Descriptor listen_on_socket(const Path& path, mode_t mode) {
  Descriptor listener = new_unix_socket();
  const sockaddr_un address = address_of_socket(path);
  const Descriptor trial = new_unix_socket();
  const bool is_left_over =
      connect(trial.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0 &&
      errno == ECONNREFUSED;
  if (is_left_over && std::filesystem::is_socket(path)) unlink(path.c_str());
  const char* const what = "cannot listen on";
  checked(bind(listener.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), what,
          path.native());
  checked(chmod(path.c_str(), mode), what, path.native());
  checked(listen(listener.get(), SOMAXCONN), what, path.native());
  return listener;
}

}  // namespace besd
