// Signing in to the status page, and out. Whether a session lets its browser in is for the authenticator to
// say.
#include "service/core/service/service_parts.h"

namespace besd {

PageLink Service::make_page_link(const Caller& caller) const {
  authorize(caller, Action::make_page_link);
  audit(caller, "make a link to the status page");
  return parts_.sessions.make_link(caller);
}

PageSession Service::sign_in(const std::string& code, const std::string& source) const {
  std::optional<PageSession> session = parts_.sessions.sign_in(code);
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
