// A token lets a program act as whoever made it. The token's secret is "bes_ID_RANDOM", so a secret that has
// leaked can be found in a list and revoked.
#pragma once

#include "service/model/activity/caller.h"

namespace besd {

// All that may be shown of a token.
struct AccessToken {
  std::string id;
  std::string name;
  Owner owner;
  Time created;
  Time expires;
  bool is_read_only = false;
};

struct TokenRequest {
  std::string name;
  std::optional<double> days;
  bool is_read_only = false;
};

struct NewToken {
  AccessToken token;
  std::string secret;  // Given out once, and kept nowhere.
};

// A link that signs one browser in to the status page.
struct PageLink {
  std::string code;
  Time expires;

  // A browser sends no fragment, so the code reaches no log, and no preview of the link uses the code up.
  std::string url_at(const std::string& base_url) const { return base_url + "/#link=" + code; }
};

constexpr std::string_view token_prefix = "bes_";
constexpr size_t token_id_length = 12;

// Any text that is no secret is given back as it is.
inline std::string token_id_in(std::string_view text) {
  const auto parts = split(text, "_");
  const bool is_secret = text.starts_with(token_prefix) && parts.size() == 3 && parts[2].size() == 64;
  return std::string(is_secret ? parts[1] : text);
}

}  // namespace besd
