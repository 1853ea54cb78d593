#include "service/protocols/web/router.h"

#include <algorithm>

#include "common/bytes.h"
#include "common/json.h"
#include "generated/embedded.h"
#include "service/core/engine/node_reports.h"
#include "service/protocols/http/gzip.h"

namespace besd {

namespace {

constexpr std::string_view node_prefix = "/api/v1/nodes/";
constexpr size_t small_report = 16 << 10;

Response error_response(int status, std::string_view message) {
  return {status, "application/json", json_text({{"error", message}}) + "\n"};
}

Response refusal_response(const Refusal& refusal) {
  return error_response(refusal.kind() == Refusal::not_authorized ? 403
                        : refusal.kind() == Refusal::unavailable  ? 503
                                                                  : 400,
                        refusal.what());
}

Response wrong_method(const char* allowed) {
  Response response = error_response(405, fmt::format("this route takes {}", allowed));
  response.headers = {{"Allow", allowed}};
  return response;
}

std::optional<Login> basic_login(std::string_view authorization) {
  if (authorization.empty()) return std::nullopt;
  const auto parts = words(authorization);
  const std::string pair =
      parts.size() == 2 && same_ignoring_case(parts[0], "Basic") ? from_base64(parts[1]).value_or("") : "";
  const size_t colon = std::min(pair.find(':'), pair.size());
  return Login{pair.substr(0, colon), pair.substr(std::min(colon + 1, pair.size()))};
}

bool is_plain_host(std::string_view host) {
  return !host.empty() && host.size() < 300 &&
         std::ranges::all_of(
             host,
             [](unsigned char c) {
               return std::isalnum(c) != 0 ||
                      std::string_view(".-_:[]").find(static_cast<char>(c)) != std::string_view::npos;
             });
}

// Types that a web page can post to another site unasked are not among these.
bool is_xml_type(std::string_view content_type) {
  const std::string type = lower(trim(split(content_type, ";")[0]));
  return type == "text/xml" || type == "application/xml" || type == "application/soap+xml";
}

std::string page_file(std::string_view path) {
  return "service/protocols/web/page" + std::string(path == "/" ? "/index.html" : path);
}

}  // namespace

void Router::handle(Request request, Respond respond) {
  Respond counted = [this, respond = std::move(respond),
                     began = std::chrono::steady_clock::now()](Response response) {
    metrics_.count_request(response.operation, response.status,
                           std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count());
    respond(std::move(response));
  };
  const std::string encoding = lower(request.content_encoding);
  if (encoding.empty() || encoding == "identity") return route(std::move(request), std::move(counted));
  if (encoding != "gzip" && encoding != "deflate")
    return counted(error_response(415, "Content-Encoding must be gzip or deflate"));
  soap_.lanes.parsing.post([this, request = std::move(request), counted = std::move(counted)]() mutable {
    try {
      if (inflated_bytes_held_ >= bodies_held_at_once * settings_.body_bytes)
        return counted(error_response(503, too_many_large_requests));
      auto body = inflate_up_to(request.body, settings_.body_bytes);
      if (!body)
        return counted(
            error_response(413, fmt::format("the body inflates to more than {} bytes (limits.body_bytes)",
                                            settings_.body_bytes)));
      request.body = std::move(*body);
    } catch (const std::runtime_error& error) {
      return counted(error_response(400, error.what()));
    }
    const size_t size = request.body.size();
    inflated_bytes_held_ += size;
    route(std::move(request), [this, size, counted](Response response) {
      inflated_bytes_held_ -= size;
      counted(std::move(response));
    });
  });
}

void Router::route(Request request, Respond respond) {
  const std::string path = request.path;
  const bool get = request.method == "GET";
  const std::string base = !settings_.public_url.empty()
                               ? settings_.public_url
                               : "https://" + (is_plain_host(request.host) ? request.host : "localhost");
  if (!request.origin.empty() && !same_ignoring_case(request.origin, base) &&
      !same_ignoring_case(request.origin, "https://" + request.host)) {
    return respond(error_response(403, "a request from another web site (its Origin) is refused"));
  }
  if (path == "/bes" || path == "/bes/legacy") {
    if (get && same_ignoring_case(request.query, "wsdl"))
      return respond({200, "text/xml; charset=utf-8", served_wsdl(base + path)});
    if (request.method != "POST") return respond(wrong_method("POST"));
    if (!is_xml_type(request.content_type))
      return respond(error_response(415, "SOAP needs Content-Type: text/xml"));
    return serve_soap(soap_, std::move(request), base + path, std::move(respond));
  }
  if (get && path == "/healthz") return respond({.body = "ok\n", .operation = "healthz"});
  if (get && path.starts_with("/xsd/") && embedded_files().contains(path.substr(1))) {
    return respond({200, "text/xml; charset=utf-8", std::string(embedded_files().at(path.substr(1)))});
  }

  const auto visit = std::make_shared<Visit>(Visit{std::move(request), std::move(respond)});
  Lanes& lanes = soap_.lanes;
  if (path.starts_with(node_prefix)) {
    if (visit->request.method == "PUT")
      return authenticate(visit, visit->request.body.size() > small_report ? &lanes.parsing : nullptr,
                          &Router::report_node);
    if (visit->request.method == "DELETE") return authenticate(visit, &lanes.commits, &Router::retire_node);
    return visit->respond(wrong_method("PUT, DELETE"));
  }
  const Route next = path == "/api/v1/nodes" || path == "/api/v1/activities" ? &Router::list
                     : path == "/metrics"                                    ? &Router::show_metrics
                     : embedded_files().contains(page_file(path))            ? &Router::show_page
                                                                             : nullptr;
  if (next == nullptr) return visit->respond(error_response(404, "there is no such route"));
  get ? authenticate(visit, &lanes.listings, next) : visit->respond(wrong_method("GET"));
}

void Router::authenticate(const SharedVisit& visit, WorkerPool* lane, Route next) {
  soap_.authenticator.identify(
      visit->request.peer, basic_login(visit->request.authorization),
      [this, visit, lane, next](Authenticator::Verdict verdict) {
        if (!verdict) {
          Response response = refusal_response(verdict.error());
          if (response.status == 403) response.status = 401;
          response.headers = {{"WWW-Authenticate", R"(Basic realm="besd", charset="UTF-8")"}};
          return visit->respond(std::move(response));
        }
        visit->caller = std::move(*verdict);
        lane != nullptr ? lane->post([this, visit, next] { run(visit, next); }) : run(visit, next);
      });
}

void Router::run(const SharedVisit& visit, Route next) {
  try {
    (this->*next)(visit);
  } catch (const Refusal& refusal) {
    Response response = refusal_response(refusal);
    if (next == &Router::report_node) response.operation = "report";
    visit->respond(std::move(response));
  } catch (const std::exception& error) {
    log_error("a request from {} failed: {}", visit->caller.source, error.what());
    visit->respond(error_response(500, error.what()));
  }
}

void Router::list(const SharedVisit& visit) {
  authorize(visit->caller, Action::list);
  const bool nodes = visit->request.path.ends_with("/nodes");
  const Filter filter =
      (nodes ? node_filter : activity_filter)(visit->request.query, soap_.settings.filter_terms);
  const Queries queries(soap_.engine);
  const auto answer = std::make_shared<const FilterAnswer>(queries.filter(visit->caller, filter));
  if (const auto deadline = queries.wait_until(filter, *answer, visit->request.received)) {
    return soap_.engine.changes().subscribe(answer->last_change, *deadline, [this, visit] {
      soap_.lanes.listings.post([this, visit] { run(visit, &Router::list); });
    });
  }
  Response response = json_listing(filter, answer, caches_);
  response.operation = nodes ? "nodes" : "activities";
  response.headers = {{"Cache-Control", "no-store"}};
  visit->respond(std::move(response));
}

void Router::report_node(const SharedVisit& visit) {
  const bool accepted =
      accept_report(soap_.engine, visit->caller,
                    percent_decoded(visit->request.path.substr(node_prefix.size())), visit->request.body);
  Response response =
      accepted ? Response{204} : error_response(409, "the service has no inventory for this node; send it");
  response.operation = "report";
  visit->respond(std::move(response));
}

void Router::retire_node(const SharedVisit& visit) {
  const std::string name = percent_decoded(visit->request.path.substr(node_prefix.size()));
  const auto result = forget_node(soap_.engine, visit->caller, name);
  if (result == NodeCache::Forgotten::unknown)
    return visit->respond(error_response(404, "there is no node " + in_quotes(name)));
  if (result == NodeCache::Forgotten::gone) return visit->respond({204});
  visit->respond(error_response(409, fmt::format("{} cannot be removed: it is this service's own machine, or "
                                                 "Slurm still lists it. Only its reports were forgotten",
                                                 name)));
}

void Router::show_metrics(const SharedVisit& visit) {
  visit->respond({.content_type = "text/plain; version=0.0.4; charset=utf-8",
                  .body = metrics_.render(soap_.engine, visit->caller, settings_.gauges()),
                  .operation = "metrics"});
}

// NOLINTNEXTLINE(readability-convert-member-functions-to-static): it is a Route.
void Router::show_page(const SharedVisit& visit) {
  authorize(visit->caller, Action::list);
  const std::string file = page_file(visit->request.path);
  const std::string type = file.ends_with(".html")  ? "text/html"
                           : file.ends_with(".css") ? "text/css"
                           : file.ends_with(".svg") ? "image/svg+xml"
                                                    : "text/javascript";
  visit->respond({.content_type = type + "; charset=utf-8",
                  .body = std::string(embedded_files().at(file)),
                  .headers = {{"Content-Security-Policy",
                               "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
                               "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors "
                               "'none'; require-trusted-types-for 'script'"},
                              {"Cache-Control", "no-cache"},
                              {"Referrer-Policy", "no-referrer"}},
                  .operation = "page"});
}

}  // namespace besd
