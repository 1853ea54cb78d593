#include "service/formats/json/token_json.h"

#include "common/failure.h"
#include "service/formats/json/json_fields.h"

namespace besd {

Json token_json(const AccessToken& token) {
  Json out{{"id", token.id},
           {"owner", token.owner.name},
           {"ownerKind", name_of(token.owner.kind)},
           {"created", format_time(token.created)},
           {"expires", format_time(token.expires)},
           {"readOnly", token.is_read_only}};
  put(out, "name", unless_empty(token.name));
  return out;
}

Json new_token_json(const NewToken& made) {
  Json out = token_json(made.token);
  out["token"] = made.secret;
  return out;
}

Json page_link_json(const PageLink& link, const std::string& origin) {
  return {{"url", link.url_at(origin)}, {"code", link.code}, {"expires", format_time(link.expires)}};
}

Json tokens_json(const std::vector<AccessToken>& tokens, const char* list_name) {
  Json list = Json::array();
  for (const AccessToken& token : tokens) list.push_back(token_json(token));
  return {{list_name, list}};
}

TokenRequest read_token_request(const Json& object) {
  refuse_unknown_fields(object, {"name", "days", "readOnly"});
  TokenRequest request;
  read_field(object, "name", [&](const Json& value) { request.name = text_in(value); });
  read_field(object, "readOnly", [&](const Json& value) { request.is_read_only = flag_in(value); });
  read_field(object, "days", [&](const Json& value) {
    if (!value.is_number()) fail("it must be a number, not {}", value.type_name());
    request.days = value.get<double>();
  });
  return request;
}

Json identity_json(const std::string& owner, const std::string& kind, const Strings& accounts,
                   const std::string& role) {
  Json out{{"owner", owner}, {"ownerKind", kind}, {"userNames", accounts}, {"role", role}};
  if (!accounts.empty()) out["userName"] = accounts.front();
  return out;
}

}  // namespace besd
