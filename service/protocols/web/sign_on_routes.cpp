// A browser's sign-in at the OpenID issuer. It ends with a link to the page, as every other way in does.
#include "service/formats/json/json_fields.h"
#include "service/formats/json/token_json.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

// The issuer sends the browser back to the page itself.
std::string redirect_uri_of(const Visit& visit) { return visit.base_url + "/"; }

// These routes need no login, so they read no long body.
Json short_object_in_body(const Visit& visit) {
  constexpr size_t longest_body = 16 << 10;
  if (visit.request.body.size() > longest_body) refuse_value("the body", "it is too long for a sign-in");
  return object_in_body(visit);
}

void get_sign_on(const Authenticator& authenticator, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  Json out = Json::object();
  put(out, "issuer", unless_empty(authenticator.issuer()));
  visit->respond(json_response(200, out));
}

void begin_sign_on(Authenticator& authenticator, const SharedVisit& visit) {
  refuse_unknown_fields(short_object_in_body(*visit), {});
  const auto make_response = [](const SignOnStart& start) {
    return json_response(200, {{"url", start.url}, {"attempt", start.attempt}});
  };
  authenticator.begin_sign_on(*visit->request.peer, redirect_uri_of(*visit),
                              responding_with<SignOnStart>(visit, make_response));
}

void finish_sign_on(const Service& service, Authenticator& authenticator, const SharedVisit& visit) {
  const Json body = short_object_in_body(*visit);
  refuse_unknown_fields(body, {"attempt", "state", "code"});
  SignOnReturn shown{.redirect_uri = redirect_uri_of(*visit)};
  read_field(body, "attempt", [&](const Json& value) { shown.attempt = text_in(value); });
  read_field(body, "state", [&](const Json& value) { shown.state = text_in(value); });
  read_field(body, "code", [&](const Json& value) { shown.code = text_in(value); });
  const auto make_response = [&service, visit](Caller caller) {
    caller.source = visit->request.peer->address;
    return json_response(201, page_link_json(service.make_page_link(caller), visit->base_url));
  };
  authenticator.finish_sign_on(visit->request.peer, shown, responding_with<Caller>(visit, make_response));
}

}  // namespace

std::vector<Route> sign_on_routes(const Service& service, Authenticator& authenticator, WorkerPools& pools) {
  std::vector<Route> routes{
      {"GET", "/api/v1/sign-on", Route::open, "session",
       [&](const SharedVisit& visit) { get_sign_on(authenticator, visit); }},
      json_post(
          "/api/v1/sign-on/begin", "session",
          [&](const SharedVisit& visit) { begin_sign_on(authenticator, visit); }, pools.parsing),
      json_post(
          "/api/v1/sign-on/finish", "session",
          [&](const SharedVisit& visit) { finish_sign_on(service, authenticator, visit); }, pools.parsing),
  };
  for (Route& route : routes) route.access = Route::open;
  return routes;
}

}  // namespace besd
