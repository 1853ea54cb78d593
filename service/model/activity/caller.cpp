#include "service/model/activity/caller.h"

namespace besd {

// Stored. The prefix is a digit so that the indexes stay small.
std::string Owner::key() const { return static_cast<char>('0' + static_cast<int>(kind)) + name; }

Owner Owner::from_key(std::string_view key) {
  return {static_cast<Kind>(key.at(0) - '0'), std::string(key.substr(1))};
}

Strings Caller::own_keys() const {
  Strings keys{owner.key()};
  for (const auto& account : accounts) keys.push_back(Owner{Owner::Kind::account, account}.key());
  return keys;
}

}  // namespace besd
