#include "service/protocols/http/tls_stream.h"

#include <boost/beast/core/buffers_suffix.hpp>
#include <openssl/err.h>
#include <openssl/ssl.h>

namespace besd {

namespace {

constexpr size_t tls_record_size = 16 << 10;
// So that one long reply gives the loop's other connections their turns.
constexpr size_t most_written_at_once = 256 << 10;

}  // namespace

TlsStream::TlsStream(Socket socket) : socket_(std::move(socket)) {
  ErrorCode ignored;
  socket_.native_non_blocking(true, ignored);
}

TlsStream::Step TlsStream::step_after_failure(int result) {
  const int error = SSL_get_error(tls_.get(), result);
  ERR_clear_error();
  if (error == SSL_ERROR_WANT_READ) return {.wait = Socket::wait_read};
  if (error == SSL_ERROR_WANT_WRITE) return {.wait = Socket::wait_write};
  if (error == SSL_ERROR_ZERO_RETURN) return {boost::asio::error::eof};
  is_broken_ = true;
  return {boost::asio::error::connection_reset};
}

// OpenSSL takes an error that is left in the thread's queue for the next call's own.
TlsStream::Step TlsStream::continue_handshake(SSL_CTX* context) {
  if (!tls_) {
    tls_ = {SSL_new(context), SSL_free};
    SSL_set_fd(tls_.get(), socket_.native_handle());
  }
  ERR_clear_error();
  const int result = SSL_accept(tls_.get());
  return result == 1 ? Step{} : step_after_failure(result);
}

TlsStream::Step TlsStream::read(boost::asio::mutable_buffer room) {
  if (room.size() == 0) return {};
  ERR_clear_error();
  size_t count = 0;
  if (SSL_read_ex(tls_.get(), room.data(), room.size(), &count) == 1) return {.bytes = count};
  return step_after_failure(0);
}

// A record that OpenSSL could not send must be offered again whole. This loop does so, since each record is
// as full as the bytes that are left allow.
TlsStream::Step TlsStream::write(const BufferList& list) {
  thread_local std::array<char, tls_record_size> gathered;
  boost::beast::buffers_suffix<BufferList> left(list);
  size_t written = 0;
  ERR_clear_error();
  while (written < most_written_at_once && left.begin() != left.end()) {
    boost::asio::const_buffer record = boost::asio::buffer(*left.begin(), tls_record_size);
    if (record.size() < tls_record_size)
      record = boost::asio::buffer(gathered, boost::asio::buffer_copy(boost::asio::buffer(gathered), left));
    if (record.size() == 0) break;
    size_t count = 0;
    if (SSL_write_ex(tls_.get(), record.data(), record.size(), &count) != 1) {
      const Step failure = step_after_failure(0);
      return failure.wait && written > 0 ? Step{.bytes = written} : failure;
    }
    written += count;
    left.consume(count);
  }
  return {.bytes = written};
}

TlsStream::Step TlsStream::say_goodbye() {
  if (is_broken_) return {boost::asio::error::connection_reset};
  ERR_clear_error();
  const int result = SSL_shutdown(tls_.get());
  return result >= 0 ? Step{} : step_after_failure(result);
}

}  // namespace besd
