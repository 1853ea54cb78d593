// What a request shows to say who sent it, apart from its connection's certificate.
#pragma once

#include <string>
#include <variant>

namespace besd {

struct Login {
  std::string name;
  std::string password;
};

struct BearerToken {
  std::string secret;
};

struct MungeCredential {
  std::string text;
};

using Presented = std::variant<std::monostate, Login, BearerToken, MungeCredential>;

// A scheme that we do not know gives an empty login, which is refused, and not passed over.
Presented read_authorization(std::string_view header);

}  // namespace besd
