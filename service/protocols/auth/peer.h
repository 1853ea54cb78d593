// Who is at the other end of a connection.
#pragma once

#include "service/model/activity/caller.h"
#include "service/protocols/auth/certificates.h"

namespace besd {

// The other end of one connection. Its requests come one at a time, so this needs no lock.
struct Peer {
  std::string address;
  std::vector<Certificate> chain;  // As presented, the leaf first. Not yet believed.

  // What the authenticator has already found out about this connection.
  std::optional<Caller> certified;
  std::uint64_t certified_by = 0;  // Which loading of the site's files.
  SteadyTime certified_until;
  std::string password_proof;
};

}  // namespace besd
