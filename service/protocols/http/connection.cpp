#include "service/protocols/http/connection.h"

#include <utility>

#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <fmt/chrono.h>
#include <linux/sockios.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "common/log.h"
#include "common/munge_credential.h"
#include "service/protocols/http/tls.h"
#include "service/protocols/http/tls_stream.h"

namespace besd {

namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using ErrorCode = boost::system::error_code;
using SteadyClock = std::chrono::steady_clock;

// Only bodies larger than this count towards the limit on all bodies held, so small ones are never refused.
constexpr std::int64_t small_body = 64 << 10;
// So that a caller who has used up its share can still ask and cancel.
constexpr std::int64_t uncounted_body = 8 << 10;

// A request that has come this much further gets limits.body_seconds anew.
constexpr std::int64_t body_stride = 256 << 10;
// A client may close its sending side and still wait for the answer, so a quick answer is never given up.
constexpr Duration hang_up_heeded_after = 1s;
// Until its first request shows a caller, a connection counts towards no share. So when places or memory are
// short, such a connection is given only this long.
constexpr Duration anonymous_grace_time = 2s;

constexpr std::string_view please_continue = "HTTP/1.1 100 Continue\r\n\r\n";
// Small enough that the kernel's buffer takes the next slice while a slice is being written.
constexpr std::int64_t slice_size = 1 << 20;

std::string http_date() { return fmt::format("{:%a, %d %b %Y %T} GMT", fmt::gmtime(std::time(nullptr))); }

using HttpRequest = http::request<http::string_body>;

// RFC 9112, 3.2.2: the target may be a whole URL, whose host then replaces the Host header.
void take_host_from_target(HttpRequest& message) {
  const std::string target(message.target());
  const size_t scheme_end = target.find("://");
  if (target.starts_with('/') || scheme_end == std::string::npos) return;
  const size_t host_start = scheme_end + 3;
  const size_t host_end = std::min(target.find_first_of("/?", host_start), target.size());
  const std::string rest = target.substr(host_end);
  message.set(http::field::host, target.substr(host_start, host_end - host_start));
  message.target(rest.starts_with('/') ? rest : "/" + rest);
}

bool may_come_in_slices(const HttpRequest& message) {
  const std::string_view target(message.target().data(), message.target().size());
  return message.method() == http::verb::put && target.starts_with("/api/v1/activities/") &&
         message[http::field::content_encoding].empty();
}

// Each step starts one operation and names the step that comes next. The pending operation owns the
// connection, so a step that starts no operation ends the connection.
class TlsConnection : public ClientConnection, public std::enable_shared_from_this<TlsConnection> {
 public:
  TlsConnection(asio::ip::tcp::socket socket, std::shared_ptr<SSL_CTX> tls, NetworkLoop& loop,
                ServerState& server, bool one_too_many)
      : stream_(std::move(socket)),
        tls_context_(std::move(tls)),
        loop_(loop),
        server_(server),
        one_too_many_(one_too_many) {
    loop_.connections.insert(this);
  }

  ~TlsConnection() override {
    loop_.connections.erase(this);
    --server_.connections;
  }

  void start() {
    ErrorCode ignored;
    stream_.socket().set_option(asio::ip::tcp::no_delay(true), ignored);
    const auto address = stream_.socket().remote_endpoint(ignored).address();
    // An IPv4 client of an IPv6 socket is known by its plain address.
    peer_->address = replace_all(address.to_string(), "::ffff:", "");
    enter(Stage::handshake, server_.limits.handshake_seconds);
    stream_.socket().async_wait(asio::socket_base::wait_read, then(&TlsConnection::queue_handshake));
  }

  void check(SteadyClock::time_point now) override {
    if (stage_ == Stage::awaiting_turn) return;
    if (stage_ == Stage::handling) {
      if (now - request_came_ >= hang_up_heeded_after && has_hung_up()) peer_->gone.request_stop();
    } else if (now >= deadline_ && stage_ == Stage::reply && reply_is_moving()) {
      enter(Stage::reply, server_.limits.body_seconds);
    } else if (now >= deadline_) {
      interrupt();
    } else if (is_stranger_in_the_way(now)) {
      is_in_the_way_ = true;
      interrupt();
    }
  }

  void close_if_idle() override {
    if (stage_ == Stage::idle || stage_ == Stage::handshake || stage_ == Stage::awaiting_turn) interrupt();
  }

 private:
  enum class Stage { handshake, awaiting_turn, idle, header, body, handling, reply, closing };

  // One handler type for every step keeps Beast's templates few.
  struct Continuation {
    std::shared_ptr<TlsConnection> self;
    void (TlsConnection::*step)(ErrorCode, size_t);
    void operator()(ErrorCode error, size_t bytes = 0) const {
      if (self->interrupted_) error = asio::error::timed_out;
      TlsConnection& connection = *self;
      (connection.*step)(error, bytes);
    }
  };
  Continuation then(void (TlsConnection::*step)(ErrorCode, size_t)) { return {shared_from_this(), step}; }

  // Starts a stage that may last this long.
  void enter(Stage stage, std::int64_t seconds) {
    stage_ = stage;
    interrupted_ = false;
    deadline_ = SteadyClock::now() + std::chrono::seconds(seconds);
  }

  void interrupt() {
    interrupted_ = true;
    ErrorCode ignored;
    stream_.socket().cancel(ignored);
  }

  bool has_hung_up() {
    pollfd socket{stream_.socket().native_handle(), POLLRDHUP, 0};
    return poll(&socket, 1, 0) > 0;
  }

  // The kernel's buffer can hold megabytes, so a slow reader may take long to make room for our next write.
  bool reply_is_moving() {
    int unsent = 0;
    ioctl(stream_.socket().native_handle(), SIOCOUTQ, &unsent);
    const bool has_changed = unsent != reply_->unsent_at_last_look;
    reply_->unsent_at_last_look = unsent;
    return has_changed;
  }

  bool is_stranger_in_the_way(SteadyClock::time_point now) const {
    if (!peer_->caller_key.empty() || now - request_came_ < anonymous_grace_time) return false;
    if (stage_ == Stage::reply || stage_ == Stage::closing) return false;
    if (server_.connections >= server_.limits.connections) return true;
    return peer_->body && server_.large_bodies.of(peer_->share()) > peer_->body_bytes_per_caller;
  }

  void queue_handshake(ErrorCode error, size_t /*bytes*/) {
    if (error) return;
    stage_ = Stage::awaiting_turn;
    const auto now = SteadyClock::now();
    auto step = [self = shared_from_this(), now] { return self->shake_hands(SteadyClock::now() - now); };
    if (stream_.tls() == nullptr) return loop_.handshakes.add_first_step(std::move(step), now);
    loop_.handshakes.add_later_step(std::move(step));
  }

  // The time that the client waited for us is not held against the client. False if the client has gone.
  bool shake_hands(SteadyClock::duration waited) {
    if (interrupted_ || has_hung_up_unheard()) return false;
    stage_ = Stage::handshake;
    deadline_ += waited;
    request_came_ += waited;
    const TlsStream::Step step = stream_.continue_handshake(tls_context_.get());
    if (step.wait) {
      stream_.socket().async_wait(*step.wait, then(&TlsConnection::queue_handshake));
    } else if (!step.error) {
      on_handshake();
    }
    return true;
  }

  // The client gave up before its handshake began.
  bool has_hung_up_unheard() { return stream_.tls() == nullptr && has_hung_up(); }

  void on_handshake() {
    peer_->bodies = &server_.large_bodies;
    peer_->body_bytes_per_caller = bodies_held_by_one_caller * server_.limits.body_bytes;
    peer_->chain = peer_chain(stream_.tls());
    peer_->server_certificate = share_certificate(SSL_get_certificate(stream_.tls()));
    await_request();
  }

  void await_request() {
    const bool already_arriving = buffer_.size() > 0;
    if (already_arriving) return on_first_bytes({}, 0);
    // An idle connection holds no buffer.
    buffer_.shrink_to_fit();
    const std::int64_t idle_seconds = one_too_many_ ? 1 : server_.limits.idle_seconds;
    enter(Stage::idle, idle_seconds);
    if (SSL_has_pending(stream_.tls()) != 0) return read_first_bytes({}, 0);
    stream_.socket().async_wait(asio::socket_base::wait_read, then(&TlsConnection::read_first_bytes));
  }

  void read_first_bytes(ErrorCode error, size_t /*bytes*/) {
    if (error) return close();
    stream_.async_read_some(buffer_.prepare(4096), then(&TlsConnection::on_first_bytes));
  }

  void on_first_bytes(ErrorCode error, size_t bytes) {
    if (error) return close();
    buffer_.commit(bytes);
    parser_.emplace();
    parser_->header_limit(32 << 10);
    parser_->body_limit(std::numeric_limits<std::uint64_t>::max());
    enter(Stage::header, server_.limits.header_seconds);
    http::async_read_header(stream_, buffer_, *parser_, then(&TlsConnection::on_header));
  }

  void on_header(ErrorCode error, size_t /*bytes*/) {
    if (error) return refuse_unreadable(error);
    if (one_too_many_)
      return refuse(503, fmt::format("the service already has {} connections (limits.connections)",
                                     server_.limits.connections));
    HttpRequest& message = parser_->get();
    const size_t hosts = message.count(http::field::host);
    if (hosts > 1 || (hosts == 0 && message.version() > 10))
      return refuse(400, "the request needs one Host header");
    if (message.count(http::field::transfer_encoding) > 0 && !parser_->chunked())
      return refuse(400, "Transfer-Encoding must end in chunked");
    take_host_from_target(message);
    const auto size = parser_->content_length().value_or(0);
    if (std::cmp_greater(size, small_body) && may_come_in_slices(message)) return begin_slices(size);
    if (std::cmp_greater(size, server_.limits.body_bytes)) return refuse_unreadable(http::error::body_limit);
    parser_->body_limit(server_.limits.body_bytes);
    enter(Stage::body, server_.limits.body_seconds);
    body_strides_ = 0;
    if (parser_->is_done()) return on_body({}, 0);
    parser_->eager(true);
    const bool client_waits = boost::beast::iequals(parser_->get()[http::field::expect], "100-continue");
    if (!client_waits) return read_body({}, 0);
    asio::async_write(stream_, asio::buffer(please_continue), then(&TlsConnection::read_body));
  }

  void read_body(ErrorCode error, size_t /*bytes*/) {
    if (error) return;
    http::async_read_some(stream_, buffer_, *parser_, then(&TlsConnection::on_body));
  }

  void on_body(ErrorCode error, size_t /*bytes*/) {
    if (error) return refuse_unreadable(error);
    // Only bytes that have arrived count, so announcing a large body holds nobody up.
    const std::int64_t size = std::ssize(parser_->get().body());
    if (size > small_body) buffer_.reserve(small_body);
    if (size > uncounted_body) {
      const bool is_within_share = peer_->book_body(size);
      const bool is_full = server_.large_bodies.total() > bodies_held_at_once * server_.limits.body_bytes;
      // Strangers at one address may be many people, so check() turns away only slow connections.
      if ((is_full && size > small_body) || !is_within_share) return refuse(503, too_many_large_requests);
    }
    if (size / body_stride > body_strides_) {
      body_strides_ = size / body_stride;
      enter(Stage::body, server_.limits.body_seconds);
    }
    if (!parser_->is_done()) return read_body({}, 0);
    Request request = take_request();
    request.whole_size = request.body.size();
    handle(std::move(request));
  }

  // The first slice is empty, so that the caller and the file are judged before any of the body is read.
  void begin_slices(std::uint64_t size) {
    client_waits_ = boost::beast::iequals(parser_->get()[http::field::expect], "100-continue");
    sliced_ = std::make_unique<Request>(take_request());
    sliced_->whole_size = size;
    sliced_->kept_file = std::make_shared<Descriptor>();
    handle(*sliced_);
  }

  void begin_slice(ErrorCode error, size_t /*bytes*/) {
    if (error) return;
    enter(Stage::body, server_.limits.body_seconds);
    if (std::exchange(client_waits_, false))
      return asio::async_write(stream_, asio::buffer(please_continue), then(&TlsConnection::begin_slice));
    const auto size =
        std::min<std::uint64_t>({slice_size, static_cast<std::uint64_t>(server_.limits.body_bytes),
                                 sliced_->whole_size - sliced_->slice_offset});
    if (!peer_->book_body(static_cast<std::int64_t>(size))) return refuse(503, too_many_large_requests);
    slice_.resize(size);
    slice_filled_ = 0;
    const size_t read_ahead = asio::buffer_copy(asio::buffer(slice_), buffer_.data());
    buffer_.consume(read_ahead);
    on_slice({}, read_ahead);
  }

  void on_slice(ErrorCode error, size_t bytes) {
    if (error) return refuse_unreadable(error);
    if ((slice_filled_ + bytes) / body_stride > slice_filled_ / body_stride)
      enter(Stage::body, server_.limits.body_seconds);
    slice_filled_ += bytes;
    if (slice_filled_ < slice_.size())
      return stream_.async_read_some(asio::buffer(slice_) + slice_filled_, then(&TlsConnection::on_slice));
    Request request = *sliced_;
    request.body = std::exchange(slice_, {});
    sliced_->slice_offset += request.body.size();
    handle(std::move(request));
  }

  Request take_request() {
    HttpRequest message = parser_->release();
    parser_.reset();
    keep_alive_ = message.keep_alive();
    version_ = message.version();
    head_only_ = message.method() == http::verb::head;
    const auto field = [&](http::field name) { return std::string(message[name]); };
    const std::string target(message.target());
    const size_t question = std::min(target.find('?'), target.size());
    std::optional<std::string> key;
    if (const auto found = message.find("Idempotency-Key"); found != message.end())
      key.emplace(found->value());
    return {.method = head_only_ ? "GET" : std::string(message.method_string()),
            .path = target.substr(0, question),
            .query = target.substr(std::min(question + 1, target.size())),
            .host = field(http::field::host),
            .origin = field(http::field::origin),
            .content_type = field(http::field::content_type),
            .content_encoding = field(http::field::content_encoding),
            .authorization = field(http::field::authorization),
            .wants_munge_secret = message.count(munge_secret_header) > 0,
            .cookie = field(http::field::cookie),
            .page_key = std::string(message["Besd-Page-Key"]),
            .range = field(http::field::range),
            .if_range = field(http::field::if_range),
            .content_range = field(http::field::content_range),
            .idempotency_key = std::move(key),
            .body = std::move(message.body()),
            .peer = peer_,
            .received = current_time()};
  }

  void handle(Request request) {
    stage_ = Stage::handling;
    request_came_ = SteadyClock::now();
    kept_ = shared_from_this();
    server_.handler(std::move(request), [this](Response response) {
      // Counted on the worker's thread, before the worker takes this caller's next request.
      const auto bytes = static_cast<std::int64_t>(response.body.capacity() + response.bytes_behind);
      Ledger::Entry unread = server_.unread_replies.add(peer_->share(), bytes);
      asio::post(loop_.context, [this, response = std::move(response), unread = std::move(unread)]() mutable {
        const std::shared_ptr<TlsConnection> self = std::move(kept_);
        if (response.status == go_on) return begin_slice({}, 0);
        send(std::move(response), std::move(unread));
      });
    });
  }

  void refuse_unreadable(ErrorCode error) {
    if (error == http::error::body_limit && parser_->chunked() && may_come_in_slices(parser_->get()))
      return refuse(
          411, fmt::format("a file of more than {} bytes needs a Content-Length", server_.limits.body_bytes));
    if (error == http::error::body_limit)
      return refuse(413, fmt::format("the body is larger than {} bytes (limits.body_bytes); send less at a "
                                     "time, or ask the operator to raise it",
                                     server_.limits.body_bytes));
    if (error == http::error::header_limit) return refuse(431, "the header is larger than 32 KiB");
    if (is_in_the_way_ && peer_->body) return refuse(503, too_many_large_requests);
    if (is_in_the_way_)
      return refuse(503, "the request is slow, and the service is short of connections (limits.connections)");
    if (interrupted_ && stage_ == Stage::header)
      return refuse(408, fmt::format("the header took more than {} s (limits.header_seconds)",
                                     server_.limits.header_seconds));
    if (interrupted_)
      return refuse(408, fmt::format("the body took more than {} s (limits.body_seconds)",
                                     server_.limits.body_seconds));
    // Any other error is the network's, and nobody is left to answer.
    const bool from_parser = error.category() == http::make_error_code(http::error::bad_method).category();
    if (from_parser) refuse(400, "this is not HTTP: " + error.message());
  }

  void refuse(int status, const std::string& why) {
    keep_alive_ = false;
    parser_.reset();
    send(error_response(status, why));
  }

  void send(Response response, Ledger::Entry unread = nullptr) {
    peer_->book_body(0);
    // What is left of the body could not be told from the next request.
    if (sliced_ && sliced_->slice_offset < sliced_->whole_size) keep_alive_ = false;
    sliced_.reset();
    const bool is_past_callers_share = !peer_->caller_key.empty() && !peer_->place;
    if (is_past_callers_share || response.closes_connection) keep_alive_ = false;
    reply_ = std::make_unique<Reply>();
    reply_->unread = std::move(unread);
    auto& message = reply_->message;
    message.version(version_);
    message.result(response.status);
    const bool has_content = response.status != 204;
    if (has_content) message.set(http::field::content_type, response.content_type);
    message.set(http::field::date, http_date());
    message.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : response.headers) message.set(name, value);
    const bool goes_on = response.more != nullptr;
    // HTTP/1.0 has no chunked coding, so there the end of the connection ends a long body.
    const bool has_chunked_coding = version_ > 10;
    const bool is_open_ended = goes_on && !response.length;
    if (server_.draining || (is_open_ended && !has_chunked_coding)) keep_alive_ = false;
    message.keep_alive(keep_alive_);
    if (!is_open_ended && has_content) message.content_length(response.length.value_or(response.body.size()));
    reply_->pool = response.pool != nullptr ? response.pool : server_.chunks;
    if (is_open_ended && has_chunked_coding && !head_only_) message.chunked(true);
    if (!head_only_) {
      reply_->chunk = std::move(response.body);
      reply_->more = std::move(response.more);
    }
    send_chunk();
  }

  void send_chunk() {
    auto& body = reply_->message.body();
    body.data = reply_->chunk.empty() ? nullptr : reply_->chunk.data();
    body.size = reply_->chunk.size();
    body.more = reply_->more != nullptr;
    send_some();
  }

  void send_some() {
    enter(Stage::reply, server_.limits.body_seconds);
    reply_->unsent_at_last_look = -1;
    http::async_write_some(stream_, reply_->serializer, then(&TlsConnection::on_sent));
  }

  void on_sent(ErrorCode error, size_t /*bytes*/) {
    if (error == http::error::need_buffer) return make_chunk();
    if (!error && !reply_->serializer.is_done()) return send_some();
    reply_.reset();
    if (error) return;
    if (keep_alive_ && !server_.draining) {
      await_request();
    } else {
      close();
    }
  }

  void make_chunk() {
    stage_ = Stage::handling;
    kept_ = shared_from_this();
    reply_->pool->post(peer_->share(), [this] {
      bool made = true;
      reply_->chunk.clear();
      try {
        const bool has_more = reply_->more(reply_->chunk);
        if (!has_more) reply_->more = nullptr;
      } catch (const std::exception& error) {
        // The connection is cut, so that half a list is never taken for a whole list.
        log_error("a reply to {} broke off: {}", peer_->address, error.what());
        made = false;
      }
      asio::post(loop_.context, [this, made] {
        const std::shared_ptr<TlsConnection> self = std::move(kept_);
        if (made) send_chunk();
      });
    });
  }

  // Some clients take a reply that does not end in close_notify for a broken reply.
  void close() {
    enter(Stage::closing, server_.draining ? 0 : 2);
    stream_.async_say_goodbye(then(&TlsConnection::discard_input));
  }

  // Closing with input unread would reset the connection, and could discard our reply.
  void discard_input(ErrorCode error, size_t /*bytes*/) {
    if (interrupted_ || (discarding_ && error)) return;
    if (!discarding_) {
      discarding_ = true;
      ErrorCode ignored;
      stream_.socket().shutdown(asio::socket_base::shutdown_send, ignored);
    }
    buffer_.clear();
    stream_.socket().async_read_some(buffer_.prepare(small_body), then(&TlsConnection::discard_input));
  }

  struct Reply {
    http::response<http::buffer_body> message;
    http::response_serializer<http::buffer_body> serializer{message};
    std::string chunk;
    std::function<bool(std::string&)> more;
    WorkerPool* pool = nullptr;
    Ledger::Entry unread;
    int unsent_at_last_look = -1;
  };

  // The loop's thread guards every member. The one exception is Stage::handling, in which that thread
  // leaves `peer_` and `reply_` to the worker until the worker posts back.
  TlsStream stream_;
  const std::shared_ptr<SSL_CTX> tls_context_;
  NetworkLoop& loop_;
  ServerState& server_;
  const bool one_too_many_;
  std::shared_ptr<Peer> peer_ = std::make_shared<Peer>();
  boost::beast::flat_buffer buffer_{2 * small_body};
  std::optional<http::request_parser<http::string_body>> parser_;
  std::unique_ptr<Request> sliced_;  // With the offset of the next slice, and no body.
  std::string slice_;
  size_t slice_filled_ = 0;
  bool client_waits_ = false;  // The client sends no body until we have said "100 Continue".
  std::unique_ptr<Reply> reply_;
  // Owns the connection while a worker handles a request, so that the connection is only ever destroyed on
  // the loop's thread.
  std::shared_ptr<TlsConnection> kept_;
  Stage stage_ = Stage::handshake;
  SteadyClock::time_point deadline_;
  SteadyClock::time_point request_came_ = SteadyClock::now();  // Before the first, when the connection did.
  std::int64_t body_strides_ = 0;
  unsigned version_ = 11;  // Beast's number for HTTP/1.1.
  bool interrupted_ = false;
  bool is_in_the_way_ = false;
  bool discarding_ = false;
  bool keep_alive_ = false;
  bool head_only_ = false;
};

}  // namespace

void serve_connection(asio::ip::tcp::socket socket, std::shared_ptr<SSL_CTX> tls, NetworkLoop& loop,
                      ServerState& server, bool one_too_many) {
  std::make_shared<TlsConnection>(std::move(socket), std::move(tls), loop, server, one_too_many)->start();
}

}  // namespace besd
