#include "common/https/answer_reader.h"

#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/buffer_body.hpp>
#include <boost/beast/http/parser.hpp>

#include "common/munge_credential.h"

namespace besd {

namespace {

namespace http = boost::beast::http;

constexpr size_t record_size = 16 << 10;

}  // namespace

struct AnswerReader::Parts {
  const HttpStreams& streams;
  std::optional<http::response_parser<http::buffer_body>> parser;
  boost::beast::flat_buffer unparsed;
  HttpAnswer answer;
  bool has_begun = false;
  std::array<char, 4 * record_size> piece;

  explicit Parts(const HttpStreams& of_request) : streams(of_request) { begin_message(); }

  void begin_message() {
    parser.emplace();
    parser->header_limit(256 << 10);
    parser->body_limit(std::numeric_limits<std::uint64_t>::max());
  }

  void take_head() {
    const auto& message = parser->get();
    const bool is_interim = message.result_int() / 100 == 1;
    if (is_interim) return begin_message();
    answer.status = message.result_int();
    answer.entity_tag = std::string(message[http::field::etag]);
    answer.munge_secret = std::string(message[munge_secret_header]);
    answer.may_pass = message.count(http::field::retry_after) > 0;
    // Untouched memory costs nothing, and a body that outgrows its string is copied into fresh pages.
    if (!streams.receive && parser->chunked()) answer.body.reserve(16 << 20);
  }

  void take_body(std::string_view data) {
    if (streams.receive && answer.status / 100 == 2) {
      streams.receive(answer, data);
    } else {
      answer.body += data;
    }
  }

  void parse() {
    while (unparsed.size() > 0 && !parser->is_done()) {
      auto& body = parser->get().body();
      body.data = piece.data();
      body.size = piece.size();
      boost::system::error_code error;
      unparsed.consume(parser->put(unparsed.data(), error));
      if (body.size < piece.size()) take_body({piece.data(), piece.size() - body.size});
      if (error == http::error::need_more) return;
      if (error && error != http::error::need_buffer)
        throw Unreachable("its answer is not HTTP: " + error.message());
      if (parser->is_header_done() && answer.status == 0) take_head();
    }
  }

  // That ends an answer which has no length.
  void take_end_of_connection() {
    boost::system::error_code error;
    if (parser->is_header_done()) parser->put_eof(error);
    if (error || !parser->is_done()) throw Unreachable("the connection broke");
  }
};

AnswerReader::AnswerReader(const HttpStreams& streams) : parts_(std::make_unique<Parts>(streams)) {}

AnswerReader::~AnswerReader() = default;

bool AnswerReader::read_from(TlsSocket& socket) {
  const auto room = parts_->unparsed.prepare(record_size);
  const std::optional<size_t> count = socket.read(static_cast<char*>(room.data()), room.size());
  if (!count) return false;
  if (*count == 0) {
    parts_->take_end_of_connection();
    return true;
  }
  parts_->has_begun = true;
  parts_->unparsed.commit(*count);
  parts_->parse();
  return true;
}

bool AnswerReader::has_begun() const { return parts_->has_begun; }

bool AnswerReader::is_complete() const { return parts_->parser->is_done(); }

bool AnswerReader::keeps_connection() const {
  return parts_->parser->keep_alive() && parts_->unparsed.size() == 0;
}

HttpAnswer AnswerReader::take_answer() { return std::move(parts_->answer); }

}  // namespace besd
