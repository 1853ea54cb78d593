// Accepts connections, and deals them out to the network threads.
#include <list>

#include <boost/asio/steady_timer.hpp>

#include "common/failure.h"
#include "service/protocols/http/connection.h"

namespace besd {

namespace {

namespace net = boost::asio;

// Connections past the limit are told so. Past this many more, connections are just closed.
constexpr std::int64_t refusals_at_once = 64;
constexpr std::chrono::seconds longest_drain(30);

}  // namespace

struct LoopThread {
  NetworkLoop loop;
  net::steady_timer timer{loop.context};
  std::jthread thread;

  // One sweep for all deadlines costs less than a timer for each connection.
  void sweep(const ServerState& server) {
    const auto now = std::chrono::steady_clock::now();
    for (ClientConnection* connection : loop.connections) {
      connection->check(now);
      if (server.draining) connection->close_if_idle();
    }
    timer.expires_after(std::chrono::milliseconds(server.draining ? 10 : 250));
    timer.async_wait([this, &server](boost::system::error_code /*cancelled*/) { sweep(server); });
  }
};

struct HttpServer::Parts {
  ServerState state;
  std::list<LoopThread> loops{std::clamp(std::thread::hardware_concurrency(), 2U, 8U)};
  std::list<LoopThread>::iterator next_loop = loops.begin();
  net::ip::tcp::acceptor acceptor{loops.front().loop.context};
  net::steady_timer pause{loops.front().loop.context};
  net::ip::tcp::endpoint address;
  std::mutex
      tls_mutex;  // Guards tls. The acceptor, the pause and next_loop belong to the first loop's thread.
  std::shared_ptr<SSL_CTX> tls;

  void stop() {
    for (LoopThread& one : loops) {
      one.loop.context.stop();
      one.thread = {};
    }
  }

  void await_connections() {
    acceptor.async_wait(net::socket_base::wait_read,
                        [this](boost::system::error_code /*cancelled*/) { accept_all(); });
  }

  // Accepting is cheap, and a connection that waits in the kernel's queue cannot be given an earlier turn.
  void accept_all() {
    if (state.draining) return;
    constexpr int most_at_once = 512;
    boost::system::error_code error;
    for (int i = 0; i < most_at_once && !error; ++i) error = accept_one();
    if (!error || error == net::error::would_block || error == net::error::connection_aborted)
      return await_connections();
    // Out of descriptors, most likely. Asking again at once would only spin.
    pause.expires_after(std::chrono::milliseconds(50));
    pause.async_wait([this](boost::system::error_code /*cancelled*/) { accept_all(); });
  }

  boost::system::error_code accept_one() {
    NetworkLoop& loop = next_loop->loop;
    boost::system::error_code error;
    net::ip::tcp::socket socket = acceptor.accept(loop.context, error);
    if (error || state.connections >= state.limits.connections + refusals_at_once) return error;
    ++next_loop;
    if (next_loop == loops.end()) next_loop = loops.begin();
    const std::int64_t count = ++state.connections;
    const std::lock_guard lock(tls_mutex);
    net::post(loop.context, [this, &loop, count, socket = std::move(socket), context = tls]() mutable {
      serve_connection(std::move(socket), std::move(context), loop, state, count > state.limits.connections);
    });
    return {};
  }
};

// A process that a killed besd was just starting holds that besd's socket for a moment.
static void bind_patiently(net::ip::tcp::acceptor& acceptor, const net::ip::tcp::endpoint& address) {
  const SteadyTime give_up = steady_now() + 1s;
  boost::system::error_code error;
  while (acceptor.bind(address, error) == net::error::address_in_use && steady_now() < give_up)
    std::this_thread::sleep_for(20ms);
  if (error) throw boost::system::system_error(error);
}

HttpServer::HttpServer(const std::string& host, int port, HttpLimits limits)
    : parts_(std::make_unique<Parts>()) {
  parts_->state.limits = limits;
  try {
    net::ip::tcp::resolver resolver(parts_->acceptor.get_executor());
    const net::ip::tcp::endpoint address =
        *resolver.resolve(host, std::to_string(port), net::ip::resolver_base::passive).begin();
    parts_->acceptor.open(address.protocol());
    parts_->acceptor.set_option(net::socket_base::reuse_address(true));
    bind_patiently(parts_->acceptor, address);
    parts_->acceptor.listen();
    parts_->acceptor.non_blocking(true);
    parts_->address = parts_->acceptor.local_endpoint();
  } catch (const boost::system::system_error& error) {
    fail("cannot listen on {}:{}: {}; choose another address with --listen", host, port,
         error.code().message());
  }
}

HttpServer::~HttpServer() { parts_->stop(); }

int HttpServer::port() const { return parts_->address.port(); }

bool HttpServer::on_loopback() const { return parts_->address.address().is_loopback(); }

size_t HttpServer::connections() const { return parts_->state.connections; }

void HttpServer::use_tls(const std::shared_ptr<SSL_CTX>& context) {
  const std::lock_guard lock(parts_->tls_mutex);
  parts_->tls = context;
}

void HttpServer::start(Handler handler, WorkerPool& chunks, const Ledger& unread_replies) {
  parts_->state.unread_replies = unread_replies;
  parts_->state.handler = std::move(handler);
  parts_->state.chunks = &chunks;
  parts_->await_connections();
  for (LoopThread& one : parts_->loops) {
    one.sweep(parts_->state);
    one.thread = std::jthread([&one] {
      name_this_thread("network");
      one.loop.context.run();
    });
  }
}

void HttpServer::drain() {
  parts_->state.draining = true;
  net::post(parts_->acceptor.get_executor(), [this] { parts_->acceptor.close(); });
  for (LoopThread& one : parts_->loops) net::post(one.loop.context, [&one] { one.timer.cancel(); });
  const auto deadline = std::chrono::steady_clock::now() + longest_drain;
  while (parts_->state.connections > 0 && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  parts_->stop();
}

}  // namespace besd
