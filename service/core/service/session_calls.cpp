// Signing in to the status page and out, and listing and revoking sign-ins. Whether a session lets its
// browser in is for the authenticator to say.
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

std::vector<AccessToken> sign_ins_in_reach(const ServiceParts& parts, const Caller& caller, Action action) {
  authorize(caller, action);
  std::vector<AccessToken> sign_ins = parts.sessions.unexpired();
  if (scope_of(caller, action) != Scope::own) return sign_ins;
  // From a login node, a user can end a sign-in that came by single sign-on.
  std::erase_if(sign_ins, [&me = caller.owner](const AccessToken& sign_in) {
    const Owner& owner = sign_in.owner;
    const bool is_same_account = me.is_its_account() && owner.is_its_account() && me.name == owner.name;
    return owner != me && !is_same_account;
  });
  return sign_ins;
}

}  // namespace

std::vector<AccessToken> Service::sign_ins(const Caller& caller) const {
  return sign_ins_in_reach(parts_, caller, Action::list_tokens);
}

void Service::revoke_sign_in(const Caller& caller, std::string id, Reply<AccessToken> reply) const {
  auto revoke = [&parts = parts_, caller, id = std::move(id)] {
    const std::vector<AccessToken> sign_ins = sign_ins_in_reach(parts, caller, Action::revoke_token);
    const auto found = std::ranges::find(sign_ins, id, &AccessToken::id);
    if (found == sign_ins.end())
      refuse(Refusal::invalid, Refusal::not_found, "you have no sign-in {}; bes sign-in list shows their ids",
             in_quotes(id));
    parts.sessions.sign_out(id);
    audit(caller, fmt::format("revoke sign-in {} of \"{}\"", id, found->owner.name));
    return *found;
  };
  answer_on<AccessToken>(parts_.pools.changes, caller, std::move(revoke), std::move(reply));
}

PageLink Service::make_page_link(const Caller& caller) const {
  authorize(caller, Action::make_page_link);
  audit(caller, "make a link to the status page");
  return parts_.sessions.make_link(caller);
}

PageSession Service::sign_in(const std::string& code, const std::string& source) const {
  std::optional<PageSession> session = parts_.sessions.sign_in(code, source);
  if (!session)
    refuse(Refusal::not_authorized, "this link has been used or has expired; \"bes page\" prints a new one");
  audit({.owner = session->token.owner, .source = source, .session_id = session->token.id}, "sign in");
  return std::move(*session);
}

void Service::sign_out(const Caller& caller) const {
  if (caller.session_id.empty())
    refuse(Refusal::wrong_state, "this request came with no sign-in to the status page");
  parts_.sessions.sign_out(caller.session_id);
  audit(caller, "sign out");
}

}  // namespace besd
