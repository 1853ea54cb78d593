// A connection serves one client's requests in turn. The connection is made, used and destroyed on the thread
// of its network loop.
#pragma once

#include <atomic>
#include <unordered_set>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>

#include "service/protocols/http/handshake_queue.h"
#include "service/protocols/http/server.h"

namespace besd {

class ClientConnection {
 public:
  virtual ~ClientConnection() = default;
  // Checks the connection's deadline, and whether the client has gone.
  virtual void check(std::chrono::steady_clock::time_point now) = 0;
  virtual void close_if_idle() = 0;
};

// What all connections share, across the network threads.
struct ServerState {
  // These three members are set before the threads start, and only read afterwards.
  HttpLimits limits;
  Handler handler;
  WorkerPool* chunks = nullptr;

  // Any thread may change the members below.
  std::atomic<bool> draining = false;
  std::atomic<std::int64_t> connections = 0;
  Ledger large_bodies;    // Bytes.
  Ledger unread_replies;  // Bytes.
};

// One network thread's share. Only that thread touches `connections` and `handshakes`; any thread may post to
// `context`.
struct NetworkLoop {
  std::unordered_set<ClientConnection*> connections;
  boost::asio::io_context context{1};
  HandshakeQueue handshakes{context};
};

// The caller has counted the connection in `server`. The connection counts itself out.
void serve_connection(boost::asio::ip::tcp::socket socket, std::shared_ptr<SSL_CTX> tls, NetworkLoop& loop,
                      ServerState& server, bool one_too_many);

}  // namespace besd
