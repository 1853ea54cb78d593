#include "service/model/activity/caller.h"

namespace besd {

// Stored. The prefix is a digit so that the indexes stay small.
std::string Owner::key() const { return static_cast<char>('0' + static_cast<int>(kind)) + name; }

Owner Owner::from_key(std::string_view key) {
  return {static_cast<Kind>(key.at(0) - '0'), std::string(key.substr(1))};
}

bool Holdings::include(const std::string& owner_key, const std::string& account) const {
  return is_everything() || contains(owner_keys, owner_key) || contains(accounts, account);
}

Holdings Caller::holdings() const {
  // Such a caller is the account itself, whoever else may submit as it.
  if (owner.kind == Owner::Kind::munge) return {.accounts = {owner.name}};
  Strings keys{owner.key()};
  for (const auto& account : accounts) {
    keys.push_back(Owner{Owner::Kind::account, account}.key());
    keys.push_back(Owner{Owner::Kind::munge, account}.key());
  }
  return {.owner_keys = keys};
}

}  // namespace besd
