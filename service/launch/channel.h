// Messages between besd and bes-runner, over a Unix socket: CBOR, with descriptors attached.
#pragma once

#include "common/files.h"
#include "common/json.h"

namespace besd {

// The first byte that whoever starts the runner sends. After a refusal, the rest is its reason.
constexpr char launch_accepted = '+';
constexpr char launch_refused = '-';

struct Message {
  Json body;
  std::vector<Descriptor> descriptors;
};

void send_message(int socket, const Json& body, const std::vector<int>& descriptors = {});
// Throws if the other side goes away first.
Message receive_message(int socket);

}  // namespace besd
