// The server's side of TLS, as a stream that Beast can use. OpenSSL works on the socket itself and frees its
// buffers when they are empty, so an idle connection holds no buffer. Asio's own stream keeps 68 KB.  One
// operation is under way at a time, on the thread of the socket's loop.
#pragma once

#include <optional>
#include <utility>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/beast/core/buffers_range.hpp>
#include <openssl/types.h>

namespace besd {

class TlsStream {
 public:
  using Socket = boost::asio::ip::tcp::socket;
  using ErrorCode = boost::system::error_code;
  using executor_type = Socket::executor_type;

  // What came of one try. With neither an error nor a wait, the operation is done.
  struct Step {
    ErrorCode error;
    size_t bytes = 0;
    std::optional<Socket::wait_type> wait;
  };

  explicit TlsStream(Socket socket);

  executor_type get_executor() { return socket_.get_executor(); }
  Socket& socket() { return socket_; }
  // Null until the handshake has begun.
  const SSL* tls() const { return tls_.get(); }

  // The caller waits as the result says, and calls again.
  Step continue_handshake(SSL_CTX* context);

  // The async functions take a handler of an error and a count of bytes.
  template <class Buffers, class Handler>
  void async_read_some(const Buffers& buffers, Handler&& handler) {
    const boost::asio::mutable_buffer room = *boost::asio::buffer_sequence_begin(buffers);
    start([this, room] { return read(room); }, std::forward<Handler>(handler));
  }

  template <class Buffers, class Handler>
  void async_write_some(const Buffers& buffers, Handler&& handler) {
    const auto range = boost::beast::buffers_range_ref(buffers);
    start([this, list = BufferList(range.begin(), range.end())] { return write(list); },
          std::forward<Handler>(handler));
  }

  // Tells the client that nothing more will come, and does not wait for the client's answer.
  template <class Handler>
  void async_say_goodbye(Handler&& handler) {
    start([this] { return say_goodbye(); }, std::forward<Handler>(handler));
  }

 private:
  using BufferList = std::vector<boost::asio::const_buffer>;

  // Asio forbids calling a handler from within the function that was given the handler.
  template <class Try, class Handler>
  void start(Try attempt, Handler handler, bool has_waited = false) {
    const Step step = attempt();
    if (step.wait) {
      socket_.async_wait(*step.wait, [this, attempt = std::move(attempt),
                                      handler = std::move(handler)](ErrorCode error) mutable {
        if (error) return handler(error, size_t{0});
        start(std::move(attempt), std::move(handler), /*has_waited=*/true);
      });
    } else if (has_waited) {
      handler(step.error, step.bytes);
    } else {
      boost::asio::post(get_executor(),
                        [step, handler = std::move(handler)]() mutable { handler(step.error, step.bytes); });
    }
  }

  Step read(boost::asio::mutable_buffer room);
  Step write(const BufferList& list);
  Step say_goodbye();
  Step step_after_failure(int result);

  Socket socket_;
  std::shared_ptr<SSL> tls_;
  bool is_broken_ = false;
};

}  // namespace besd
