// Who is at the other end of a connection.
#pragma once

#include "common/ledger.h"
#include "service/model/activity/caller.h"
#include "service/protocols/auth/certificates.h"

namespace besd {

// The result of verifying a chain, so that not every request has to verify the chain.
struct Certified {
  std::optional<Caller> caller;
  std::string token_id;  // The token whose maker's chain was verified. Empty for the connection's own chain.
  std::uint64_t generation = 0;  // Which loading of the site's files.
  SteadyTime until;
};

// The other end of one connection. The connection's requests come one at a time, so a Peer needs no lock.
struct Peer {
  std::string address;
  std::vector<Certificate> chain;  // As presented, the leaf first. Not yet believed.
  Certificate server_certificate;  // The certificate that this connection was shown.

  std::stop_source gone;  // Any thread may use this member.

  // Whose share of the service the connection's requests take. Until a request has shown a caller, the share
  // is the address's.
  std::string share() const { return caller_key.empty() ? "@" + address : caller_key; }
  std::string caller_key;
  Ledger::Entry place;  // Among the caller's connections. Null if no place was left.

  // Counts a large request under share(), until the request is answered. False if a caller's share has no
  // room for the request.
  bool book_body(std::int64_t size) {
    body_size = size;
    body = nullptr;
    if (size == 0) return true;
    body = bodies->add(share(), size);
    return caller_key.empty() || bodies->of(caller_key) <= body_bytes_per_caller;
  }
  const Ledger* bodies = nullptr;  // The server's.
  std::int64_t body_bytes_per_caller = 0;
  std::int64_t body_size = 0;
  Ledger::Entry body;

  // Earlier checks, which spare work but say nothing about who sent a request. Behind a proxy, one connection
  // carries the requests of many people.
  Certified certified;
  std::string password_proof;
};

}  // namespace besd
