// Making, listing and revoking tokens. Whether a token lets its bearer in is for the authenticator to say.
#include "common/bytes.h"
#include "service/core/service/service_parts.h"

namespace besd {

namespace {

constexpr double usual_token_days = 90;
constexpr size_t longest_token_name = 100;

Duration lifetime_of(const TokenRequest& request, double most_days) {
  const double days = request.days.value_or(std::min(usual_token_days, most_days));
  const bool is_allowed = days > 0 && days <= most_days;
  if (!is_allowed)
    refuse_value("days", fmt::format("it must be above 0, and at most {} (accounts.token_days)", most_days));
  return from_seconds(days * in_seconds(one_day));
}

NewToken add_token(const ServiceParts& parts, const Caller& caller, const TokenRequest& request) {
  authorize(caller, Action::make_token);
  if (request.name.size() > longest_token_name || printable(request.name) != request.name)
    refuse_value("name", fmt::format("it must be plain text of at most {} bytes", longest_token_name));
  const Time now = current_time();
  const Time asked_end = now + lifetime_of(request, parts.settings.most_token_days);
  const AccessToken token{.id = random_hex().substr(0, token_id_length),
                          .name = request.name,
                          .owner = caller.owner,
                          .created = now,
                          .expires = std::min(asked_end, caller.grounds->ends),
                          .is_read_only = request.is_read_only};
  const std::int64_t most = parts.settings.most_tokens_per_owner;
  const auto secret = parts.tokens.add({token, caller.grounds->evidence}, most);
  if (!secret) {
    refuse(Refusal::invalid, Refusal::over_limit,
           "{} already has {} tokens (limits.tokens_per_owner); revoke one", caller.owner.name, most);
  }
  audit(caller, fmt::format("create {}token {}, until {},", token.is_read_only ? "read-only " : "", token.id,
                            format_time(token.expires)));
  return {token, *secret};
}

std::vector<AccessToken> tokens_in_reach(const ServiceParts& parts, const Caller& caller, Action action) {
  authorize(caller, action);
  std::vector<AccessToken> tokens = parts.tokens.unexpired();
  if (scope_of(caller, action) == Scope::own)
    std::erase_if(tokens, [&](const AccessToken& token) { return token.owner != caller.owner; });
  return tokens;
}

AccessToken token_called(const std::vector<AccessToken>& tokens, const Owner& asker,
                         const std::string& text) {
  const auto by_id = std::ranges::find(tokens, text, &AccessToken::id);
  if (by_id != tokens.end()) return *by_id;
  const auto is_so_named = [&](const AccessToken& token) {
    return !text.empty() && token.name == text && token.owner == asker;
  };
  const auto named = std::ranges::count_if(tokens, is_so_named);
  if (named == 0)
    refuse(Refusal::invalid, Refusal::not_found,
           "you have no token with the id or name {}; bes token list shows yours", in_quotes(text));
  if (named > 1)
    refuse(Refusal::invalid, Refusal::conflict, "{} tokens have the name {}; give an id", named,
           in_quotes(text));
  return *std::ranges::find_if(tokens, is_so_named);
}

}  // namespace

void Service::make_token(const Caller& caller, TokenRequest request, Reply<NewToken> reply) const {
  auto make = [&parts = parts_, caller, request = std::move(request)] {
    return add_token(parts, caller, request);
  };
  answer_on<NewToken>(parts_.pools.changes, caller, std::move(make), std::move(reply));
}

std::vector<AccessToken> Service::tokens(const Caller& caller) const {
  return tokens_in_reach(parts_, caller, Action::list_tokens);
}

void Service::revoke_token(const Caller& caller, std::string id_or_name, Reply<AccessToken> reply) const {
  auto revoke = [&parts = parts_, caller, text = std::move(id_or_name)] {
    AccessToken token =
        token_called(tokens_in_reach(parts, caller, Action::revoke_token), caller.owner, token_id_in(text));
    parts.tokens.remove(token.id);
    audit(caller, fmt::format("revoke token {} of \"{}\"", token.id, token.owner.name));
    return token;
  };
  answer_on<AccessToken>(parts_.pools.changes, caller, std::move(revoke), std::move(reply));
}

}  // namespace besd
