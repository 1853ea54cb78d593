#include "common/https/https_client.h"

#include "common/bytes.h"
#include "common/failure.h"
#include "common/https/answer_reader.h"
#include "common/munge_credential.h"
#include "common/token_proof.h"

namespace besd {

struct HttpsClient::Request {
  std::string_view method;
  const std::string& url;
  const Strings& headers;
  std::string_view body;
  const HttpStreams& streams;
  Resend resend;
  bool may_last = false;  // The timeout is for each step, and not for all of it.

  std::uint64_t body_size() const { return streams.send ? streams.size_to_send : body.size(); }
};

namespace {

constexpr Duration longest_connect = 20s;

// The bytes of one request that have yet to go.
class RequestWriter {
 public:
  RequestWriter(std::string head, std::string_view body, const HttpStreams& streams)
      : streams_(streams),
        buffer_(std::move(head)),
        still_to_fetch_(streams.send ? streams.size_to_send : 0) {
    buffer_ += body;
  }

  // False if it must wait, or has nothing more to write.
  bool write_to(TlsSocket& socket) {
    if (!has_more()) return false;
    if (written_ == buffer_.size()) fetch();
    try {
      const size_t count = socket.write(std::string_view(buffer_).substr(written_));
      written_ += count;
      return count > 0;
    } catch (const Unreachable&) {
      // The server may have said why before it hung up, and reading will tell.
      is_cut_off_ = true;
      return false;
    }
  }

  bool has_sent_all() const { return written_ == buffer_.size() && still_to_fetch_ == 0; }
  bool has_used_its_stream() const { return streams_.send && still_to_fetch_ < streams_.size_to_send; }

 private:
  bool has_more() const { return !is_cut_off_ && !has_sent_all(); }

  void fetch() {
    constexpr std::uint64_t piece_size = 512 << 10;
    buffer_.resize(std::min(piece_size, still_to_fetch_));
    buffer_.resize(streams_.send(buffer_.data(), buffer_.size()));
    if (buffer_.empty()) fail("what was to be sent ended early");
    still_to_fetch_ -= buffer_.size();
    written_ = 0;
  }

  const HttpStreams& streams_;
  std::string buffer_;
  size_t written_ = 0;
  std::uint64_t still_to_fetch_;
  bool is_cut_off_ = false;
};

// A server may answer before it has had all of the request, as when it refuses a long upload.
void exchange(TlsSocket& socket, RequestWriter& request, AnswerReader& answer, Duration timeout,
              bool may_last) {
  SteadyTime deadline = steady_now() + timeout;
  while (!answer.is_complete()) {
    const bool has_written = request.write_to(socket);
    const bool has_moved = answer.read_from(socket) || has_written;
    if (!has_moved) socket.wait(deadline);
    if (has_moved && may_last) deadline = steady_now() + timeout;
  }
}

}  // namespace

HttpsClient::HttpsClient(ClientSettings settings, Duration timeout, Asker asker)
    : settings_(std::move(settings)), timeout_(timeout), asker_(asker) {}

HttpAnswer HttpsClient::send(const char* method, const std::string& url, const Strings& headers,
                             std::string_view body, Resend resend) {
  return perform({method, url, headers, body, {}, resend});
}

HttpAnswer HttpsClient::stream(const std::string& url, const Strings& headers, const HttpStreams& streams) {
  return perform(
      {streams.send ? "PUT" : "GET", url, headers, "", streams, Resend::if_unanswered, /*may_last=*/true});
}

HttpAnswer HttpsClient::perform(const Request& request) {
  // A streamed body cannot be sent twice, so it does not risk a secret that has expired.
  if (request.streams.send) munge_secret_.clear();
  HttpAnswer answer = deliver(request);
  // A request whose login was refused has not been carried out.
  if (answer.status == 401 && !munge_secret_.empty()) {
    munge_secret_.clear();
    answer = deliver(request);
  }
  const bool uses_munge = settings_.proof() == ClientSettings::Proof::munge;
  if (uses_munge && !answer.munge_secret.empty()) munge_secret_ = answer.munge_secret;
  return answer;
}

HttpAnswer HttpsClient::deliver(const Request& request) {
  const ServerAddress address = ServerAddress::of(request.url);
  while (true) {
    const bool is_kept = has_usable_connection();
    AnswerReader reader(request.streams);
    std::optional<RequestWriter> writer;
    const SteadyTime began = steady_now();
    try {
      if (!is_kept) connect(address);
      if (awaits_token_proof()) {
        demand_token_proof(address);
        continue;
      }
      writer.emplace(head_of(request, address), request.body, request.streams);
      // Whatever interrupts the exchange leaves the connection in the middle of a message.
      std::unique_ptr<TlsSocket> socket = std::move(socket_);
      exchange(*socket, *writer, reader, timeout_, request.may_last);
      if (reader.keeps_connection() && writer->has_sent_all()) socket_ = std::move(socket);
      return reader.take_answer();
    } catch (const Unreachable& error) {
      // The server may have closed an idle connection just as the request went.
      const bool may_have_crossed = is_kept && !reader.has_begun() && steady_now() - began < timeout_;
      const bool can_resend =
          request.resend == Resend::if_unanswered && writer && !writer->has_used_its_stream();
      if (may_have_crossed && can_resend) continue;
      throw Unreachable(fmt::format(
          "no answer from https://{}{}: {}{}", address.authority, address.target, error.what(),
          writer && request.resend == Resend::never ? "; it may have carried the request out" : ""));
    }
  }
}

// Between answers, anything to read means that the server has closed it.
bool HttpsClient::has_usable_connection() {
  try {
    char unexpected = 0;
    if (socket_ && socket_->read(&unexpected, 1)) socket_.reset();
  } catch (const Unreachable&) {
    socket_.reset();
  }
  return socket_ != nullptr;
}

void HttpsClient::connect(const ServerAddress& address) {
  if (!context_) context_ = make_client_context(settings_, asker_ == Asker::person);
  socket_ = std::make_unique<TlsSocket>(context_.get(), address,
                                        steady_now() + std::min(longest_connect, timeout_));
  authority_ = socket_->authority();
}

bool HttpsClient::awaits_token_proof() const {
  if (settings_.token_source.empty()) return false;
  return !contains(token_makers_, fingerprint_of(socket_->server_certificate()));
}

void HttpsClient::demand_token_proof(const ServerAddress& address) {
  const std::string hash = sha256_hex(token());
  const std::string head = fmt::format("GET {}{} HTTP/1.1\r\nHost: {}\r\n\r\n", token_proof_path,
                                       hash.substr(0, token_hash_start_size), address.authority);
  const HttpStreams none;
  RequestWriter writer(head, "", none);
  AnswerReader reader(none);
  std::unique_ptr<TlsSocket> socket = std::move(socket_);
  exchange(*socket, writer, reader, timeout_, /*may_last=*/false);
  const HttpAnswer answer = reader.take_answer();
  if (answer.says_service_is_away()) throw Unreachable(fmt::format("HTTP {}", answer.status));

  const X509* server = socket->server_certificate();
  const std::string origin = "https://" + address.authority;
  // Only these two say anything about the token.
  if (answer.status != 200 && answer.status != 404) {
    fail(
        "{} answered HTTP {} when asked whether it made the token in {}, so the token was not sent; "
        "try again later, or ask its administrator",
        origin, answer.status, settings_.token_source);
  }
  const bool is_proved = contains(answer.body, token_proof_for_certificate(hash, server)) ||
                         contains(answer.body, token_proof_for_origin(hash, origin));
  if (!is_proved)
    fail(
        "{} did not prove that it made the token in {}, so the token was not sent. "
        "It has been revoked, or is another service's; keep each service's token in that service's profile",
        origin, settings_.token_source);
  token_makers_.push_back(fingerprint_of(server));
  if (reader.keeps_connection()) socket_ = std::move(socket);
}

// It was most likely pasted, or read from a file.
std::string HttpsClient::token() const {
  std::string text(trim(settings_.token));
  if (words(text).size() != 1 || printable(text) != text) fail("the token is not one word of plain text");
  return text;
}

std::string HttpsClient::authorization(const ServerAddress& address) {
  const ClientSettings::Proof proof = settings_.proof();
  if (proof == ClientSettings::Proof::token) return "Bearer " + token();
  if (proof == ClientSettings::Proof::munge) {
    if (!munge_secret_.empty()) return "MUNGE-Secret " + munge_secret_;
    return "MUNGE " + make_munge_credential(settings_.munge_socket, socket_->server_certificate());
  }
  if (proof == ClientSettings::Proof::password)
    return "Basic " + to_base64(settings_.user + ":" + settings_.password);
  return address.login.empty() ? "" : "Basic " + to_base64(address.login);
}

std::string HttpsClient::head_of(const Request& request, const ServerAddress& address) {
  std::string head = fmt::format("{} {} HTTP/1.1\r\nHost: {}\r\nAccept: */*\r\n", request.method,
                                 address.target, address.authority);
  if (const std::string value = authorization(address); !value.empty())
    head += "Authorization: " + value + "\r\n";
  if (settings_.proof() == ClientSettings::Proof::munge && munge_secret_.empty())
    head += fmt::format("{}: wanted\r\n", munge_secret_header);
  for (const auto& header : request.headers) head += header + "\r\n";
  if (request.method != "GET") head += fmt::format("Content-Length: {}\r\n", request.body_size());
  return head + "\r\n";
}

}  // namespace besd
