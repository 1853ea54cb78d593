// besd and bes-runner exchange messages over a Unix socket. Each message is a length, with any descriptors
// attached, and then that many bytes of CBOR.
#pragma once

#include "common/files.h"
#include "common/json.h"

namespace besd {

// The launcher's first byte. After any other first byte, the rest is the launcher's reason for refusing.
constexpr char launch_accepted = '+';
// The status of a command that the runner could not start, and never will.
constexpr int command_not_started = 126;

struct Message {
  Json body;
  std::vector<Descriptor> descriptors;
};

void send_message(int socket, const Json& body, const std::vector<int>& descriptors = {});
// Throws if the other side goes away first.
Message receive_message(int socket);

}  // namespace besd
