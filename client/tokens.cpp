// bes whoami, bes token, bes page and bes sign-in.
#include <iostream>

#include <fmt/format.h>

#include "client/commands.h"
#include "client/output.h"
#include "service/formats/json/token_json.h"

namespace besd {

namespace {

// A sign-in is listed and revoked as a token is.
int print_tokens(const GlobalOptions& global, const std::vector<AccessToken>& tokens, const char* list_name) {
  if (global.json) {
    std::cout << json_text(tokens_json(tokens, list_name)) << '\n';
    return 0;
  }
  Table table({"ID", "NAME", "OWNER", "RIGHTS", "CREATED", "EXPIRES"});
  for (const AccessToken& token : tokens) {
    table.add({token.id, token.name, token.owner.name, token.is_read_only ? "read-only" : "all",
               format_time(token.created), format_time(token.expires)});
  }
  table.print();
  return 0;
}

int revoke_each(const GlobalOptions& global, const Strings& named,
                AccessToken (RemoteService::*revoke)(const std::string&), const char* list_name) {
  RemoteService service(global);
  std::vector<AccessToken> revoked;
  for (const auto& text : named) {
    try {
      revoked.push_back((service.*revoke)(token_id_in(text)));
    } catch (const std::runtime_error& error) {
      say(error.what());
    }
  }
  if (global.json && !revoked.empty()) std::cout << json_text(tokens_json(revoked, list_name)) << '\n';
  return revoked.size() == named.size() ? 0 : 1;
}

}  // namespace

int show_identity(const GlobalOptions& global) {
  const Identity me = RemoteService(global).who_am_i();
  if (global.json) {
    std::cout << json_text(identity_json(me.owner, me.kind, me.accounts, me.role)) << '\n';
    return 0;
  }
  Table table({"OWNER", "KIND", "RUNS AS", "ROLE"});
  table.add({me.owner, me.kind, join(me.accounts, ","), me.role});
  table.print();
  return 0;
}

int create_token(const GlobalOptions& global, const TokenRequest& request, bool with_settings) {
  RemoteService service(for_making_tokens(global));
  const NewToken made = service.create_token(request);
  if (with_settings) {
    Json out = new_token_json(made);
    out["endpoint"] = service.settings().endpoint;
    // A server that the system's authorities vouch for may change to another of those authorities.
    const bool has_own_authority = !service.settings().ca.empty() || !service.settings().ca_pem.empty();
    if (has_own_authority) out["caPem"] = pem_of(service.authority().get());
    std::cout << json_text(out) << '\n';
  } else if (global.json) {
    std::cout << json_text(new_token_json(made)) << '\n';
  } else {
    std::cout << printable(made.secret) << '\n';
    say(fmt::format("token {} is good until {}, and will not be shown again", made.token.id,
                    format_time(made.token.expires)));
  }
  return 0;
}

int list_tokens(const GlobalOptions& global) {
  return print_tokens(global, RemoteService(global).tokens(), "tokens");
}

int list_sign_ins(const GlobalOptions& global) {
  return print_tokens(global, RemoteService(global).sign_ins(), "signIns");
}

int revoke_tokens(const GlobalOptions& global, const Strings& ids_or_names) {
  return revoke_each(global, ids_or_names, &RemoteService::revoke_token, "tokens");
}

int revoke_sign_ins(const GlobalOptions& global, const Strings& ids) {
  return revoke_each(global, ids, &RemoteService::revoke_sign_in, "signIns");
}

int print_page_link(const GlobalOptions& global) {
  RemoteService service(global);
  const PageLink link = service.create_page_link();
  // The service's own name for itself may be out of reach, as from the far end of a tunnel.
  const std::string base_url = service.settings().base_url();
  if (global.json) {
    std::cout << json_text(page_link_json(link, base_url)) << '\n';
  } else {
    std::cout << printable(link.url_at(base_url)) << '\n';
    say(fmt::format("the link signs in whoever opens it first, until {}", format_time(link.expires)));
  }
  return 0;
}

}  // namespace besd
