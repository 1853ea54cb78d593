// Who is at the other end of a connection.
#pragma once

#include "common/ledger.h"
#include "service/model/activity/caller.h"
#include "service/protocols/auth/certificates.h"

namespace besd {

// The result of verifying a chain, so that not every request has to.
struct Certified {
  std::optional<Caller> caller;
  std::string token_id;          // Whose maker's chain it was. Empty for the connection's own.
  std::uint64_t generation = 0;  // Which loading of the site's files.
  SteadyTime until;
};

// The other end of one connection. Its requests come one at a time, so this needs no lock.
struct Peer {
  std::string address;
  std::vector<Certificate> chain;  // As presented, the leaf first. Not yet believed.
  Certificate server_certificate;  // The one that this connection was shown.

  std::stop_source gone;  // Any thread may use this one.

  // Whose share of the service its requests take. Until the first has shown a caller, that is its address's.
  std::string share() const { return caller_key.empty() ? "@" + address : caller_key; }
  std::string caller_key;
  Ledger::Entry place;  // Among that caller's connections. Null if there was none left.

  // Counts a large request under share(), until its answer. False if a caller's share has no room for it.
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
