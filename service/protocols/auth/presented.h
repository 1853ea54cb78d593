// What a request shows to identify its sender, apart from the connection's certificate.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <variant>

#include <sys/types.h>

#include "common/clock.h"

namespace besd {

struct Login {
  std::string name;
  std::string password;
};

struct BearerToken {
  std::string secret;
  Time shown_at =
      current_time();  // When its request began, so that a long upload outlasts a short-lived token.
};

// What is known of one request's login. The slices of a long upload share the login,
// since the slices are one request.
struct RequestLogin {
  std::optional<uid_t> uid;
  std::string new_secret;  // Set once a credential has let its maker in.
  Time began = current_time();
};

struct MungeCredential {
  std::string text;
  bool is_secret = false;  // `text` is the secret that answered an earlier credential.
  std::shared_ptr<RequestLogin> login;
};

struct SocketCredential {
  std::string text;
  std::shared_ptr<RequestLogin> login;
};

// From a browser that has signed in to the status page.
struct PageCookie {
  std::string secret;
  std::string key;     // Only the page's own scripts can send this.
  std::string ticket;  // From a download's address, in place of the key.
  std::string path;    // What the ticket is shown for, with its escapes undone.
};

using Presented =
    std::variant<std::monostate, Login, BearerToken, MungeCredential, SocketCredential, PageCookie>;

// A scheme that we do not know gives an empty login, which is refused, and not passed over.
Presented read_authorization(std::string_view header);

// A browser sends a host's cookies to all of the host's ports, so each service's cookie has a name of its
// own.
std::string page_cookie_name(std::string_view host);
// Empty if the Cookie header does not have the page's cookie.
std::string page_cookie_in(std::string_view header, std::string_view host);

}  // namespace besd
