// The sockets: TLS and keep-alive on a few network threads. An idle or slow client holds no thread.
#pragma once

#include "service/protocols/http/message.h"

namespace besd {

struct HttpLimits {
  std::int64_t body_bytes = 8 << 20;
  std::int64_t connections = 16'000;
  std::int64_t handshake_seconds = 10;
  std::int64_t header_seconds = 10;
  std::int64_t body_seconds = 60;  // For each 256 KiB of a request, and for a reply to make any progress.
  std::int64_t idle_seconds = 120;
};

class HttpServer {
 public:
  // Listens at once, but serves only from start().
  HttpServer(const std::string& host, int port, HttpLimits limits);
  ~HttpServer();

  int port() const;
  bool on_loopback() const;
  size_t connections() const;
  // For connections from now on.
  void use_tls(const std::shared_ptr<SSL_CTX>& context);
  // Long bodies are made on `chunks`. Each reply stands in the ledger, under its caller, until the reply has
  // been sent.
  void start(Handler handler, WorkerPool& chunks, const Ledger& unread_replies);
  // Takes no more connections or requests, and returns when the requests in flight are answered.
  void drain();

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace besd
