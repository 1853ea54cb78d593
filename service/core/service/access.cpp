#include "service/core/service/access.h"

#include "common/log.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// Which tokens may take the action, if their maker may. A sign-in to the page counts as a token.
enum class ByToken { never, unless_read_only, not_from_page, always };

struct AccessRule {
  Scope user, administrator, node;
  ByToken by_token;
};

// clang-format off
constexpr std::array<AccessRule, names_of<Action>.size()> access_table{{
    //                      user         administrator  node         by_token
    /* identify          */ {Scope::all,  Scope::all,    Scope::none, ByToken::always},
    /* submit            */ {Scope::all,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* list              */ {Scope::all,  Scope::all,    Scope::none, ByToken::always},
    /* read_state        */ {Scope::all,  Scope::all,    Scope::none, ByToken::always},
    /* read_contents     */ {Scope::own,  Scope::all,    Scope::none, ByToken::always},
    /* upload            */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* terminate         */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* hold              */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* update            */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* remove_files      */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* manage            */ {Scope::none, Scope::all,    Scope::none, ByToken::unless_read_only},
    /* report_node       */ {Scope::none, Scope::all,    Scope::own,  ByToken::unless_read_only},
    /* read_metrics      */ {Scope::all,  Scope::all,    Scope::none, ByToken::always},
    /* read_notices      */ {Scope::none, Scope::all,    Scope::none, ByToken::always},
    /* make_token        */ {Scope::own,  Scope::own,    Scope::none, ByToken::never},
    /* list_tokens       */ {Scope::own,  Scope::all,    Scope::none, ByToken::always},
    /* revoke_token      */ {Scope::own,  Scope::all,    Scope::none, ByToken::unless_read_only},
    /* make_page_link    */ {Scope::own,  Scope::own,    Scope::none, ByToken::not_from_page},
    /* renew_certificate */ {Scope::none, Scope::none,   Scope::own,  ByToken::never},
}};
// clang-format on

const AccessRule& rule_for(Action action) { return access_table.at(static_cast<size_t>(action)); }

}  // namespace

Scope scope_of(const Caller& caller, Action action, bool private_listing) {
  const AccessRule& rule = rule_for(action);
  if (caller.role == Role::administrator) return rule.administrator;
  if (caller.role == Role::node) return rule.node;
  const bool is_listing = action == Action::list || action == Action::read_state;
  return private_listing && is_listing ? Scope::own : rule.user;
}

void authorize(const Caller& caller, Action action) {
  if (scope_of(caller, action) == Scope::none) {
    refuse(Refusal::not_authorized, "{} has the role {}, which may not {}", caller.owner.name,
           name_of(caller.role), name_of(action));
  }
  const bool is_page = !caller.session_id.empty();
  if (caller.token_id.empty() && !is_page) return;
  const ByToken by_token = rule_for(action).by_token;
  const char* what = is_page ? "sign-in" : "token";
  if (by_token == ByToken::never || (by_token == ByToken::not_from_page && is_page))
    refuse(Refusal::not_authorized, "a {} may not {}; use the login that it was made with", what,
           name_of(action));
  if (by_token == ByToken::unless_read_only && caller.is_read_only)
    refuse(Refusal::not_authorized, "this {} is read-only, so it may not {}; use a login with full rights",
           what, name_of(action));
}

void authorize(const Caller& caller, Action action, const Activity& activity, bool private_listing) {
  authorize(caller, action);
  if (scope_of(caller, action, private_listing) == Scope::own &&
      !caller.holdings().include(activity.owner.key(), activity.account)) {
    refuse(Refusal::not_authorized, "job {} is someone else's: only its owner or an administrator may {}",
           activity.id, name_of(action));
  }
}

void authorize_report(const Caller& caller, const std::string& node) {
  authorize(caller, Action::report_node);
  const bool is_of_one_node = caller.role == Role::node && caller.owner.kind != Owner::Kind::munge;
  if (is_of_one_node && caller.node != node) {
    refuse(Refusal::not_authorized, "this certificate may report only for the node {}",
           in_quotes(caller.node));
  }
}

void audit(const Caller& caller, std::string_view what) {
  const std::string with_token = caller.token_id.empty() ? "" : " with token " + caller.token_id;
  log_info("audit: {} by {} \"{}\" from {}{}{}", what, name_of(caller.owner.kind), caller.owner.name,
           caller.source, with_token, caller.session_id.empty() ? "" : " on the status page");
}

}  // namespace besd
