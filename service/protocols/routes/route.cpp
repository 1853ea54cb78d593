#include "service/protocols/routes/route.h"

#include "common/uri.h"

namespace besd {

namespace {

struct HttpError {
  int status;
  const char* code = "";
};

HttpError http_error_for(const Refusal& refusal) {
  switch (refusal.cause()) {
    case Refusal::not_found:
      return {404};
    case Refusal::conflict:
      return {409};
    case Refusal::key_conflict:
      return {409, "key-conflict"};
    case Refusal::over_limit:
      return {429};
    case Refusal::unspecified:
      break;
  }
  switch (refusal.kind()) {
    case Refusal::invalid:
      return {400};
    case Refusal::unsupported:
      return {400, "unsupported"};
    // Where the path names the activity, the route makes the refusal a 404.
    case Refusal::unknown_activity:
      return {400, "unknown-activity"};
    case Refusal::not_authorized:
      return {403};
    case Refusal::wrong_state:
    case Refusal::eventually:
      return {409};
    case Refusal::not_accepting:
      return {503, "not-accepting"};
    case Refusal::unavailable:
      return {503};
    case Refusal::internal:
      break;
  }
  return {500};
}

}  // namespace

std::string Visit::prefix() const {
  const size_t slash = base_url.find('/', std::string_view("https://").size());
  return slash == std::string::npos ? "" : base_url.substr(slash);
}

Presented Visit::presented() const {
  const std::string cookie = page_cookie_in(request.cookie, request.host + prefix());
  if (request.authorization.empty() && !cookie.empty())
    return PageCookie{cookie, request.page_key, ticket, percent_decoded(request.path)};
  Presented shown = read_authorization(request.authorization);
  if (auto* credential = std::get_if<MungeCredential>(&shown)) credential->login = request.login;
  if (auto* credential = std::get_if<SocketCredential>(&shown)) credential->login = request.login;
  if (auto* token = std::get_if<BearerToken>(&shown)) token->shown_at = request.login->began;
  return shown;
}

std::optional<std::map<std::string, std::string>> match_path(std::string_view pattern,
                                                             std::string_view path) {
  std::map<std::string, std::string> parameters;
  for (size_t brace = pattern.find('{'); brace != std::string_view::npos; brace = pattern.find('{')) {
    const std::string_view literal = pattern.substr(0, brace);
    if (!path.starts_with(literal)) return std::nullopt;
    path.remove_prefix(literal.size());
    pattern = pattern.substr(brace + 1);

    std::string_view name = pattern.substr(0, pattern.find('}'));
    pattern.remove_prefix(name.size() + 1);
    const bool takes_the_rest = name.ends_with("...");
    if (takes_the_rest) name.remove_suffix(3);
    const std::string_view value = takes_the_rest ? path : path.substr(0, path.find('/'));
    if (value.empty() && !takes_the_rest) return std::nullopt;
    parameters.emplace(name, percent_decoded(value));
    path.remove_prefix(value.size());
  }
  if (pattern != path) return std::nullopt;
  return parameters;
}

Route json_post(std::string pattern, std::string operation, std::function<void(const SharedVisit&)> handle,
                WorkerPool& pool, size_t pool_from_bytes) {
  return {.method = "POST",
          .pattern = std::move(pattern),
          .operation = std::move(operation),
          .handle = std::move(handle),
          .pool = &pool,
          .pool_from_bytes = pool_from_bytes,
          .needs_json_body = true};
}

void invite_retry(Response& response) { response.headers.emplace_back("Retry-After", "1"); }

Response refusal_response(const Refusal& refusal) {
  const HttpError error = http_error_for(refusal);
  std::string message = refusal.what();
  // The message begins with SOAP's name for the key.
  if (refusal.cause() == Refusal::key_conflict)
    message.replace(0, refusal.subjects().at(0).size(), "Idempotency-Key");
  Response response = error_response(error.status, message, error.code);
  if (refusal.kind() == Refusal::unavailable) invite_retry(response);
  return response;
}

void set_page_cookie(Response& response, const Visit& visit, const std::string& secret, Duration lasts) {
  response.headers.emplace_back(
      "Set-Cookie", fmt::format("{}={}; Max-Age={}; Path=/; Secure; HttpOnly; SameSite=Strict",
                                page_cookie_name(visit.request.host + visit.prefix()), secret, lasts / 1s));
}

Response wrong_method(const std::string& allowed) {
  Response response = error_response(405, "this route takes " + allowed);
  response.headers = {{"Allow", allowed}};
  return response;
}

}  // namespace besd
