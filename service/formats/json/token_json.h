// Tokens and identities in JSON, for the /api/v1 routes and for "bes --json".
#pragma once

#include "common/json.h"
#include "service/model/activity/access_token.h"

namespace besd {

Json token_json(const AccessToken& token);
Json new_token_json(const NewToken& made);
Json page_link_json(const PageLink& link, const std::string& origin);
Json tokens_json(const std::vector<AccessToken>& tokens, const char* list_name = "tokens");
// Throws a Refusal that names the field.
TokenRequest read_token_request(const Json& object);
Json identity_json(const std::string& owner, const std::string& kind, const Strings& accounts,
                   const std::string& role);

}  // namespace besd
