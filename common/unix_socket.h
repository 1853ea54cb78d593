// Stream sockets between the programs of one machine. A failure throws std::system_error.
#pragma once

#include "common/clock.h"
#include "common/files.h"

namespace besd {

// For each later read and write.
void set_socket_deadline(int socket, Duration deadline);
Descriptor connect_to_socket(const Path& path, Duration deadline);
// Takes the place of a socket on which nobody listens.
Descriptor listen_on_socket(const Path& path, mode_t mode);

}  // namespace besd
