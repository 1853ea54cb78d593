#include "service/protocols/routes/router.h"

#include <algorithm>
#include <bit>

#include "common/log.h"
#include "common/munge_credential.h"
#include "common/token_proof.h"
#include "service/protocols/http/gzip.h"

namespace besd {

namespace {

bool is_plain_host(std::string_view host) {
  const auto is_plain = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || contains(".-_:[]", std::string_view(&c, 1));
  };
  return !host.empty() && host.size() < 300 && std::ranges::all_of(host, is_plain);
}

bool is_from_another_site(const Visit& visit) {
  const std::string& origin = visit.request.origin;
  if (origin.empty() || same_ignoring_case(origin + visit.prefix(), visit.base_url)) return false;
  return !same_ignoring_case(origin, "https://" + visit.request.host);
}

// Strangers at one address may be many people. Their requests take turns by size, so that no request waits
// long behind much larger requests.
std::string lane_of(const Request& request) {
  const Peer& peer = *request.peer;
  if (!peer.caller_key.empty()) return peer.caller_key;
  return fmt::format("{} {}", peer.share(), std::bit_width(request.body.size()) / 2);
}

// A ticket is part of the login, so no handler sees the ticket as a parameter.
void take_ticket(Visit& visit) {
  constexpr std::string_view parameter = "ticket=";
  Request& request = visit.request;
  if (request.method != "GET" || request.cookie.empty() || !request.query.starts_with(parameter)) return;
  visit.ticket = request.query.substr(parameter.size());
  request.query.clear();
}

void run_handler(const Route& route, const SharedVisit& visit) {
  try {
    route.handle(visit);
  } catch (const Refusal& refusal) {
    visit->respond(refusal_response(refusal));
  } catch (const std::exception& error) {
    log_error("a request from {} failed: {}", visit->request.peer->address, error.what());
    visit->respond(error_response(500, error.what()));
  }
}

bool has_json_body_or_none(const Request& request) {
  return request.body.empty() ||
         same_ignoring_case(trim(split(request.content_type, ";")[0]), "application/json");
}

Response as_the_route_says_it(const Route& route, Response response) {
  if (response.status == 429 && !route.has_429) response.status = 503;
  return response;
}

// A browser asks its user for a password if the server offers Basic. A script with a bad token does not want
// that offer, and the status page has a form of its own.
Response unknown_caller_response(const Refusal& refusal, const Visit& visit) {
  Response response = error_response(401, refusal.what());
  const Presented presented = visit.presented();
  const bool has_cookie = std::holds_alternative<PageCookie>(presented);
  const bool offers_basic =
      !std::holds_alternative<BearerToken>(presented) && !has_cookie && visit.request.page_key.empty();
  response.headers = {{"WWW-Authenticate", offers_basic ? R"(Basic realm="besd", charset="UTF-8")"
                                                        : R"(Bearer realm="besd", error="invalid_token")"}};
  // A dead cookie would stand in the way of the browser's certificate.
  const bool has_sign_in_ended = has_cookie && refusal.cause() == Refusal::not_found;
  if (has_sign_in_ended) set_page_cookie(response, visit, "", 0s);
  return response;
}

// A client of version 1.1 asks for no secret. That client sends "MUNGE connection" with each further request
// on the connection, which is refused, since behind a proxy a connection is shared among users. Closing the
// connection makes that client send a new credential instead.
void answer_munge_credential(Response& response, const std::string& secret, bool wants_secret) {
  if (wants_secret) {
    response.headers.emplace_back(munge_secret_header, secret);
    response.headers.emplace_back("Cache-Control", "no-store");
  } else {
    response.closes_connection = true;
  }
}

void dispatch(const Route& route, const SharedVisit& visit) {
  visit->respond = [&route, respond = std::move(visit->respond)](Response response) {
    if (response.operation.empty()) response.operation = route.operation;
    respond(as_the_route_says_it(route, std::move(response)));
  };
  if (route.needs_json_body && !has_json_body_or_none(visit->request)) {
    visit->respond(error_response(415, "the body needs Content-Type: application/json"));
  } else if (route.pool == nullptr || visit->request.body.size() < route.pool_from_bytes) {
    run_handler(route, visit);
  } else {
    route.pool->post(lane_of(visit->request), [&route, visit] { run_handler(route, visit); });
  }
}

}  // namespace

Router::Router(RouterSettings settings, Authenticator& authenticator, WorkerPool& parsing)
    : settings_(std::move(settings)), authenticator_(authenticator), parsing_(parsing) {
  add({"GET", fmt::format("{}{{start}}", token_proof_path), Route::open, "other",
       [this](const SharedVisit& visit) { give_token_proofs(visit); }});
}

// The name that is vouched for is never the request's Host, which another service could choose.
void Router::give_token_proofs(const SharedVisit& visit) const {
  const Strings proofs =
      authenticator_.token_proofs(visit->parameters.at("start"), *visit->request.peer, settings_.public_url);
  if (proofs.empty()) return visit->respond(error_response(404, "the token is unknown, or has been revoked"));
  visit->respond({.body = join(proofs, "\n") + "\n", .headers = {{"Cache-Control", "no-store"}}});
}

void Router::handle(Request request, Respond respond) {
  const auto visit = std::make_shared<Visit>(Visit{std::move(request)});
  visit->respond = [this, respond = std::move(respond), began = steady_now(), munge = visit->request.login,
                    wants_secret = visit->request.wants_munge_secret](Response response) {
    if (!munge->new_secret.empty()) answer_munge_credential(response, munge->new_secret, wants_secret);
    if (response.operation.empty()) response.operation = "other";
    if (response.status != go_on) settings_.answered(response, steady_now() - began);
    respond(std::move(response));
  };
  visit->base_url = settings_.public_url;
  if (visit->base_url.empty())
    visit->base_url = "https://" + (is_plain_host(visit->request.host) ? visit->request.host : "localhost");

  const std::string encoding = lower(visit->request.content_encoding);
  if (encoding.empty() || encoding == "identity") {
    find_route(visit);
  } else if (encoding == "gzip" || encoding == "deflate") {
    parsing_.post(lane_of(visit->request), [this, visit] { inflate(visit); });
  } else {
    visit->respond(error_response(415, "Content-Encoding must be gzip or deflate"));
  }
}

void Router::inflate(const SharedVisit& visit) {
  Peer& peer = *visit->request.peer;
  if (peer.bodies->total() >= bodies_held_at_once * static_cast<std::int64_t>(settings_.body_bytes))
    return visit->respond(error_response(503, too_many_large_requests));
  std::optional<std::string> body;
  try {
    body = inflate_up_to(visit->request.body, settings_.body_bytes);
  } catch (const std::runtime_error& error) {
    return visit->respond(error_response(400, error.what()));
  }
  if (!body) {
    const std::string why =
        fmt::format("the body inflates to more than {} bytes (limits.body_bytes)", settings_.body_bytes);
    return visit->respond(error_response(413, why));
  }

  if (!peer.book_body(std::ssize(*body))) return visit->respond(error_response(503, too_many_large_requests));
  visit->request.body = std::move(*body);
  find_route(visit);
}

void Router::find_route(const SharedVisit& visit) const {
  if (is_from_another_site(*visit))
    return visit->respond(error_response(403, "a request from another web site (its Origin) is refused"));
  Strings other_methods;
  for (const Route& route : routes_) {
    auto parameters = match_path(route.pattern, visit->request.path);
    if (!parameters) continue;
    if (route.method != visit->request.method) {
      other_methods.push_back(route.method);
      continue;
    }
    visit->parameters = std::move(*parameters);
    if (route.access == Route::open) return dispatch(route, visit);
    return authenticate(route, visit);
  }
  if (other_methods.empty()) return visit->respond(error_response(404, "there is no such route"));
  visit->respond(wrong_method(join(other_methods, ", ")));
}

void Router::authenticate(const Route& route, const SharedVisit& visit) const {
  take_ticket(*visit);
  const auto identified = [&route, visit](Answer<Caller> caller) {
    if (caller) {
      visit->caller = std::move(*caller);
      dispatch(route, visit);
    } else if (caller.error().kind() == Refusal::not_authorized) {
      visit->respond(unknown_caller_response(caller.error(), *visit));
    } else {
      visit->respond(as_the_route_says_it(route, refusal_response(caller.error())));
    }
  };
  authenticator_.identify(visit->request.peer, visit->presented(), identified);
}

}  // namespace besd
