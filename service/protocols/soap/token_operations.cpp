#include "service/protocols/soap/token_operations.h"

namespace besd {

namespace {

TokenRequest token_request_in(XmlElement operation) {
  auto texts = texts_in(operation, {"Name", "Days", "ReadOnly"});
  TokenRequest request{.name = texts["Name"]};
  if (texts.contains("Days")) {
    request.days = parse_number<double>(trim(texts["Days"]));
    if (!request.days) refuse_value("Days", in_quotes(texts["Days"]) + " is not a number");
  }
  if (texts.contains("ReadOnly")) {
    const auto is_read_only = parse_boolean(trim(texts["ReadOnly"]));
    if (!is_read_only) refuse_value("ReadOnly", in_quotes(texts["ReadOnly"]) + " is not true or false");
    request.is_read_only = *is_read_only;
  }
  return request;
}

}  // namespace

void create_token(const SharedExchange& exchange) {
  using WireReply = besd__CreateTokenResponseType;
  const auto fill = [](SoapContext& context, WireReply& reply, const NewToken& made) {
    reply.Token = token_to_wire(context, made.token);
    reply.Secret = made.secret;
  };
  exchange->service().make_token(exchange->caller, token_request_in(exchange->envelope.operation),
                                 exchange->reply_later<WireReply, NewToken>(fill));
}

void list_tokens(const SharedExchange& exchange) {
  if (!exchange->envelope.operation.children().empty()) refuse_value("ListTokens", "it takes no elements");
  const std::vector<AccessToken> tokens = exchange->service().tokens(exchange->caller);
  exchange->reply<besd__ListTokensResponseType>([&](SoapContext& context, auto& reply) {
    for (const AccessToken& token : tokens) reply.Token.push_back(token_to_wire(context, token));
  });
}

void revoke_token(const SharedExchange& exchange) {
  using WireReply = besd__RevokeTokenResponseType;
  auto texts = texts_in(exchange->envelope.operation, {"Id"});
  const auto fill = [](SoapContext& context, WireReply& reply, const AccessToken& token) {
    reply.Token = token_to_wire(context, token);
  };
  exchange->service().revoke_token(exchange->caller, std::string(trim(texts["Id"])),
                                   exchange->reply_later<WireReply, AccessToken>(fill));
}

void create_page_link(const SharedExchange& exchange) {
  if (!exchange->envelope.operation.children().empty())
    refuse_value("CreatePageLink", "it takes no elements");
  const PageLink link = exchange->service().make_page_link(exchange->caller);
  exchange->reply<besd__CreatePageLinkResponseType>([&](SoapContext& /*context*/, auto& reply) {
    reply.Url = link.url_at(exchange->visit->base_url);
    reply.Code = link.code;
    reply.Expires = format_time(link.expires);
  });
}

void list_sign_ins(const SharedExchange& exchange) {
  if (!exchange->envelope.operation.children().empty()) refuse_value("ListSignIns", "it takes no elements");
  const std::vector<AccessToken> sign_ins = exchange->service().sign_ins(exchange->caller);
  exchange->reply<besd__ListSignInsResponseType>([&](SoapContext& context, auto& reply) {
    for (const AccessToken& sign_in : sign_ins) reply.SignIn.push_back(token_to_wire(context, sign_in));
  });
}

void revoke_sign_in(const SharedExchange& exchange) {
  using WireReply = besd__RevokeSignInResponseType;
  const std::string id(trim(texts_in(exchange->envelope.operation, {"Id"})["Id"]));
  const auto fill = [](SoapContext& context, WireReply& reply, const AccessToken& sign_in) {
    reply.SignIn = token_to_wire(context, sign_in);
  };
  exchange->service().revoke_sign_in(exchange->caller, id,
                                     exchange->reply_later<WireReply, AccessToken>(fill));
}

}  // namespace besd
