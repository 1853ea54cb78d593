// Signing a browser in to the status page, and out. The page's form does what "bes page" does: the form asks
// for a link, and uses the link. So there is one way in.
#include "common/uri.h"
#include "service/formats/json/json_fields.h"
#include "service/formats/json/token_json.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

void post_page_link(const Service& service, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::make_page_link);
  refuse_any_input(*visit);
  visit->respond(json_response(201, page_link_json(service.make_page_link(visit->caller), visit->base_url)));
}

void post_session(const Service& service, const SharedVisit& visit) {
  constexpr size_t longest_body = 1024;
  if (visit->request.body.size() > longest_body) refuse_value("the body", "it is too long for a link's code");
  const Json body = object_in_body(*visit);
  refuse_unknown_fields(body, {"code"});
  std::string code;
  read_field(body, "code", [&](const Json& value) { code = text_in(value); });

  const PageSession session = service.sign_in(code, visit->request.peer->address);
  const AccessToken& token = session.token;
  Response response = json_response(201, {{"key", session.key}, {"expires", format_time(token.expires)}});
  set_page_cookie(response, *visit, session.cookie, token.expires - token.created);
  visit->respond(std::move(response));
}

void post_ticket(const SharedVisit& visit) {
  if (visit->caller.session_id.empty())
    refuse(Refusal::wrong_state, "this request came with no sign-in to the status page");
  const Json body = object_in_body(*visit);
  refuse_unknown_fields(body, {"path"});
  std::string path;
  read_field(body, "path", [&](const Json& value) { path = percent_decoded(text_in(value)); });
  if (!path.starts_with("/api/v1/activities/"))
    refuse_value("path", "it must start with /api/v1/activities/");
  const std::string ticket = PageSessions::make_ticket(visit->request.page_key, path, current_time());
  visit->respond(json_response(201, {{"ticket", ticket}}));
}

void delete_session(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  service.sign_out(visit->caller);
  Response response{204};
  set_page_cookie(response, *visit, "", 0s);
  visit->respond(std::move(response));
}

void get_sign_ins(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  visit->respond(json_response(200, tokens_json(service.sign_ins(visit->caller), "signIns")));
}

void delete_sign_in(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const auto make_response = [](const AccessToken& sign_in) {
    return json_response(200, token_json(sign_in));
  };
  service.revoke_sign_in(visit->caller, visit->parameters.at("signIn"),
                         responding_with<AccessToken>(visit, make_response));
}

}  // namespace

std::vector<Route> session_routes(const Service& service, WorkerPools& pools) {
  Route sign_in = json_post(
      "/api/v1/session", "session", [&](const SharedVisit& visit) { post_session(service, visit); },
      pools.parsing, 0);
  sign_in.access = Route::open;
  return {
      json_post(
          "/api/v1/page-links", "session", [&](const SharedVisit& visit) { post_page_link(service, visit); },
          pools.parsing),
      sign_in,
      json_post("/api/v1/session/tickets", "session", post_ticket, pools.parsing),
      {"DELETE", "/api/v1/session", Route::needs_login, "session",
       [&](const SharedVisit& visit) { delete_session(service, visit); }, &pools.changes},
      {"GET", "/api/v1/sign-ins", Route::needs_login, "session",
       [&](const SharedVisit& visit) { get_sign_ins(service, visit); }, &pools.listings},
      {"DELETE", "/api/v1/sign-ins/{signIn}", Route::needs_login, "session",
       [&](const SharedVisit& visit) { delete_sign_in(service, visit); }},
  };
}

}  // namespace besd
