// Who the caller is, the caller's tokens and certificate, and whether the service accepts jobs.
#include "service/formats/json/token_json.h"
#include "service/protocols/web/api_routes.h"
#include "service/protocols/web/responding.h"

namespace besd {

namespace {

// Agents ask from 60 days before the end.
constexpr std::chrono::days renewable_within(90);

void get_identity(const SharedVisit& visit) {
  const Caller& caller = visit->caller;
  Service::check_access(caller, Action::identify);
  refuse_any_parameter(*visit);
  Json out =
      identity_json(caller.owner.name, name_of(caller.owner.kind), caller.accounts, name_of(caller.role));
  if (!caller.session_id.empty())
    out["session"] = {{"id", caller.session_id}, {"readOnly", caller.is_read_only}};
  visit->respond(json_response(200, out));
}

void post_token(const Service& service, const SharedVisit& visit) {
  Service::check_access(visit->caller, Action::make_token);
  const auto make_response = [](const NewToken& made) { return json_response(201, new_token_json(made)); };
  service.make_token(visit->caller, read_token_request(object_in_body(*visit)),
                     responding_with<NewToken>(visit, make_response));
}

void get_tokens(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  visit->respond(json_response(200, tokens_json(service.tokens(visit->caller))));
}

void delete_token(const Service& service, const SharedVisit& visit) {
  refuse_any_parameter(*visit);
  const auto make_response = [](const AccessToken& token) { return json_response(200, token_json(token)); };
  service.revoke_token(visit->caller, visit->parameters.at("token"),
                       responding_with<AccessToken>(visit, make_response));
}

void renew_certificate(const Authority& authority, const SharedVisit& visit) {
  const Caller& caller = visit->caller;
  Service::check_access(caller, Action::renew_certificate);
  refuse_any_input(*visit);
  if (caller.serial.empty())
    refuse(Refusal::not_authorized, "only a certificate of the service's own authority can be renewed here");
  const X509* old = visit->request.peer->chain.front().get();
  if (expiry_of(old) > current_time() + renewable_within)
    refuse(Refusal::wrong_state, "a certificate can be renewed only in its last {} days",
           renewable_within.count());

  const Certificate renewed = authority.renew(old);
  const std::string serial = serial_of(renewed.get());
  const std::string expires = format_time(expiry_of(renewed.get()));
  audit(caller,
        fmt::format("issue certificate {} in renewal of {}, until {},", serial, caller.serial, expires));
  visit->respond(
      json_response(201, {{"certificate", pem_of(renewed.get())}, {"serial", serial}, {"expires", expires}}));
}

void post_accepting(const Service& service, bool accepting, const SharedVisit& visit) {
  refuse_any_input(*visit);
  const auto make_response = [accepting](Done /*done*/) {
    return json_response(200, {{"accepting", accepting}});
  };
  service.set_accepting(visit->caller, accepting, responding_with<Done>(visit, make_response));
}

}  // namespace

std::vector<Route> access_routes(const Service& service, const Authority& authority, WorkerPools& pools) {
  return {
      {"GET", "/api/v1/whoami", Route::needs_login, "whoami", get_identity},
      {"GET", "/api/v1/tokens", Route::needs_login, "tokens",
       [&](const SharedVisit& visit) { get_tokens(service, visit); }, &pools.listings},
      json_post(
          "/api/v1/tokens", "tokens", [&](const SharedVisit& visit) { post_token(service, visit); },
          pools.parsing),
      {"DELETE", "/api/v1/tokens/{token}", Route::needs_login, "tokens",
       [&](const SharedVisit& visit) { delete_token(service, visit); }},
      json_post(
          "/api/v1/certificate/renew", "renew",
          [&](const SharedVisit& visit) { renew_certificate(authority, visit); }, pools.renewals, 0),
      json_post(
          "/api/v1/admin/stop", "admin",
          [&](const SharedVisit& visit) { post_accepting(service, false, visit); }, pools.parsing),
      json_post(
          "/api/v1/admin/start", "admin",
          [&](const SharedVisit& visit) { post_accepting(service, true, visit); }, pools.parsing),
  };
}

}  // namespace besd
