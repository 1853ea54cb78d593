// HTTP as the rest of the service sees HTTP, with no trace of Boost.
#pragma once

#include <functional>

#include "common/files.h"
#include "common/threads.h"
#include "service/protocols/auth/peer.h"
#include "service/protocols/auth/presented.h"

namespace besd {

struct Request {
  std::string method;
  std::string path;
  std::string query;
  std::string host;
  std::string origin;
  std::string content_type;
  std::string content_encoding;
  std::string authorization;
  bool wants_munge_secret = false;
  std::shared_ptr<RequestLogin> login = std::make_shared<RequestLogin>();
  std::string cookie;
  std::string page_key;  // The status page sends this key with each request, even before it has signed in.
  std::string range;
  std::string if_range;
  std::string content_range;
  std::optional<std::string> idempotency_key;
  std::string body;
  std::shared_ptr<Peer> peer;
  Time received;

  // A long PUT of a job's file is handed over a slice at a time, each as a request of its own. The answer
  // `go_on` brings the next slice, and any other answer ends the request.
  std::uint64_t slice_offset = 0;
  std::uint64_t whole_size = 0;           // Of the body.
  std::shared_ptr<Descriptor> kept_file;  // For the handler. All slices share the descriptor.

  bool is_last_slice() const { return slice_offset + body.size() >= whole_size; }
};

constexpr int go_on = 100;

struct Response {
  int status = 200;
  std::string content_type = "text/plain; charset=utf-8";
  std::string body;
  // If set, the body goes on. Each call appends a chunk, and says whether there is more.
  std::function<bool(std::string&)> more;
  std::vector<std::pair<std::string, std::string>> headers;
  std::string operation;                // For the metrics. One of a fixed few.
  std::optional<std::uint64_t> length;  // Of a body that goes on, if the length is known.
  WorkerPool* pool = nullptr;           // Where `more` is called, if `more` may wait.
  size_t bytes_behind = 0;              // About how much memory `more` holds.
  bool closes_connection = false;
};

// {"error": "...", "code": "..."}. The code is for programs, and never changes. With no `code`, the status's
// own code is used.
Response error_response(int status, std::string_view message, std::string_view code = "");

// Some text, then a list whose items are made only as they are sent.
struct BodySection {
  std::string text;
  size_t items = 0;
  std::function<void(size_t index, std::string& body)> append_item;
};

// Makes the first chunk now, so that a short body is sent whole, with its length.
void set_long_body(Response& response, std::vector<BodySection> sections);

// Large request bodies, in all, may come to this many of the largest allowed, and one caller's bodies to a
// quarter of that total.
constexpr std::int64_t bodies_held_at_once = 16;
constexpr std::int64_t bodies_held_by_one_caller = bodies_held_at_once / 4;
constexpr const char* too_many_large_requests =
    "too many large requests are arriving at once; try again later";

// Call exactly once, from any thread.
using Respond = std::function<void(Response)>;
// Runs on a network thread, so anything that can take long must move to a pool.
using Handler = std::function<void(Request, Respond)>;

}  // namespace besd
