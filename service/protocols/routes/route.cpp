#include "service/protocols/routes/route.h"

#include "common/json.h"
#include "common/uri.h"

namespace besd {

std::optional<std::map<std::string, std::string>> match_path(std::string_view pattern,
                                                             std::string_view path) {
  std::map<std::string, std::string> parameters;
  while (contains(pattern, "{")) {
    const std::string_view literal = pattern.substr(0, pattern.find('{'));
    if (!path.starts_with(literal)) return std::nullopt;
    path.remove_prefix(literal.size());
    pattern.remove_prefix(literal.size() + 1);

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

Response error_response(int status, std::string_view message) {
  return {status, "application/json", json_text({{"error", message}}) + "\n"};
}

void invite_retry(Response& response) { response.headers.emplace_back("Retry-After", "1"); }

Response refusal_response(const Refusal& refusal) {
  int status = 400;
  if (refusal.kind() == Refusal::not_authorized) status = 403;
  if (refusal.kind() == Refusal::internal) status = 500;
  if (refusal.kind() == Refusal::unavailable) status = 503;
  Response response = error_response(status, refusal.what());
  if (refusal.kind() == Refusal::unavailable) invite_retry(response);
  return response;
}

Response wrong_method(const std::string& allowed) {
  Response response = error_response(405, "this route takes " + allowed);
  response.headers = {{"Allow", allowed}};
  return response;
}

}  // namespace besd
