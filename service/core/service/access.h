// Who may do what. Someone who is not authenticated never gets this far.
#pragma once

#include "service/model/activity/activity.h"

namespace besd {

enum class Action {
  identify,
  submit,
  list,
  read_state,
  read_contents,
  upload,
  terminate,
  hold,
  update,
  remove_files,
  manage,
  report_node,
  read_metrics,
  read_notices,
  make_token,
  list_tokens,
  revoke_token,
  make_page_link,
  renew_certificate
};
template <>
inline constexpr auto names_of<Action> = std::to_array<std::string_view>(
    {"ask who it is", "submit", "list", "read the state", "read the document, files or usage", "upload",
     "terminate", "hold or release", "update", "remove the files", "administer the service",
     "report for a node", "read the metrics", "read the notices", "make a token", "list tokens",
     "revoke a token", "make a link to the page", "renew its certificate"});

enum class Scope { none, own, all };

// private_listing narrows what a user can list or see the state of.
Scope scope_of(const Caller& caller, Action action, bool private_listing = false);
// Each function throws a Refusal.
void authorize(const Caller& caller, Action action);
void authorize(const Caller& caller, Action action, const Activity& activity, bool private_listing = false);
void authorize_report(const Caller& caller, const std::string& node);

// Records who did what.
void audit(const Caller& caller, std::string_view what);

}  // namespace besd
