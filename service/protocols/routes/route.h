// One row of the route table, and the request that the row's handler is given.
#pragma once

#include <map>

#include "service/model/activity/refusal.h"
#include "service/protocols/auth/presented.h"
#include "service/protocols/http/message.h"

namespace besd {

// One request on its way to an answer. A Visit passes from thread to thread, and belongs to one thread at a
// time.
struct Visit {
  Request request;
  Respond respond;
  std::string base_url;  // "https://host:port/prefix", as the client should use the URL.
  std::map<std::string, std::string> parameters;  // From the path, with their escapes undone.
  Caller caller;                                  // Only if the route needs a login.
  std::string ticket;  // Of a download from the status page. The ticket has been taken out of the query.

  // What the request's Authorization header shows, or else the request's cookie.
  Presented presented() const;
  // The path of the base URL, which a proxy has taken off the request's path. Usually there is none.
  std::string prefix() const;
};

using SharedVisit = std::shared_ptr<Visit>;

struct Route {
  enum Access {
    open,  // Or else the handler finds out for itself who is calling.
    needs_login,
  };

  std::string method;
  // "{name}" stands for one segment of the path, and "{name...}" for all the rest.
  std::string pattern;
  Access access = needs_login;
  std::string operation = "other";  // For the metrics, unless the response names its own operation.
  // Responds once, now or later, or else throws.
  std::function<void(const SharedVisit&)> handle;
  // Where the handler runs. With no pool the handler runs on a network thread, and must be quick.
  WorkerPool* pool = nullptr;
  size_t pool_from_bytes = 0;  // A request with a smaller body does without the pool.
  // A web page can post a body of some other types to another site unasked.
  bool needs_json_body = false;
  bool has_429 = true;  // The first release's routes say 503 instead, which their clients wait out.
};

// A POST that needs a login, and whose body is JSON if there is a body.
Route json_post(std::string pattern, std::string operation, std::function<void(const SharedVisit&)> handle,
                WorkerPool& pool, size_t pool_from_bytes = 8 << 10);

// The parameters, if the path fits the pattern.
std::optional<std::map<std::string, std::string>> match_path(std::string_view pattern, std::string_view path);

// Says that the trouble may pass, and that the same request can safely be sent again.
void invite_retry(Response& response);
Response refusal_response(const Refusal& refusal);
Response wrong_method(const std::string& allowed);
// With no secret, tells the browser to drop the cookie.
void set_page_cookie(Response& response, const Visit& visit, const std::string& secret, Duration lasts);

}  // namespace besd
