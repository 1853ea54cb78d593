#include "service/core/service/access.h"

#include "common/log.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

struct AccessRule {
  Scope user, administrator, node;
};

// clang-format off
constexpr std::array<AccessRule, names_of<Action>.size()> access_table{{
    //                  user         administrator  node
    /* identify      */ {Scope::all,  Scope::all,    Scope::none},
    /* submit        */ {Scope::all,  Scope::all,    Scope::none},
    /* list          */ {Scope::all,  Scope::all,    Scope::none},
    /* read_state    */ {Scope::all,  Scope::all,    Scope::none},
    /* read_contents */ {Scope::own,  Scope::all,    Scope::none},
    /* upload        */ {Scope::own,  Scope::all,    Scope::none},
    /* terminate     */ {Scope::own,  Scope::all,    Scope::none},
    /* hold          */ {Scope::own,  Scope::all,    Scope::none},
    /* manage        */ {Scope::none, Scope::all,    Scope::none},
    /* report_node   */ {Scope::none, Scope::all,    Scope::own},
    /* read_metrics  */ {Scope::all,  Scope::all,    Scope::none},
}};
// clang-format on

}  // namespace

Scope scope_of(const Caller& caller, Action action, bool private_listing) {
  const AccessRule& rule = access_table.at(static_cast<size_t>(action));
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
}

void authorize(const Caller& caller, Action action, const Activity& activity, bool private_listing) {
  authorize(caller, action);
  if (scope_of(caller, action, private_listing) == Scope::own &&
      !contains(caller.own_keys(), activity.owner.key())) {
    refuse(Refusal::not_authorized,
           "activity {} is someone else's: only its owner or an administrator may {}", activity.id,
           name_of(action));
  }
}

void authorize_report(const Caller& caller, const std::string& node) {
  authorize(caller, Action::report_node);
  if (scope_of(caller, Action::report_node) == Scope::own && caller.node != node) {
    refuse(Refusal::not_authorized, "this certificate may report only for the node {}",
           in_quotes(caller.node));
  }
}

void audit(const Caller& caller, std::string_view what) {
  log_info("audit: {} by {} \"{}\" from {}", what, name_of(caller.owner.kind), caller.owner.name,
           caller.source);
}

}  // namespace besd
