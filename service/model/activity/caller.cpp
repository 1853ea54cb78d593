#include "service/model/activity/caller.h"

namespace besd {

// Stored. The prefix is a digit so that the indexes stay small.
std::string Owner::key() const { return static_cast<char>('0' + static_cast<int>(kind)) + name; }

Owner Owner::from_key(std::string_view key) {
  return {static_cast<Kind>(key.at(0) - '0'), std::string(key.substr(1))};
}

std::optional<std::string> Owner::short_name() const {
  if (kind != Kind::certificate) return shown();
  // A grid's subjects often have several common names, such as a number and then the person's name.
  Strings common_names;
  for (const auto part : split(name, "/")) {
    if (part.starts_with("CN=")) common_names.emplace_back(part.substr(3));
  }
  return common_names.empty() ? name : join(common_names, " ");
}

bool Holdings::include(const std::string& owner_key, const std::string& account) const {
  return is_everything() || contains(owner_keys, owner_key) || contains(accounts, account);
}

Holdings Caller::holdings() const {
  // A MUNGE caller is the account itself, whoever else may submit as that account.
  if (owner.kind == Owner::Kind::munge) return {.accounts = {owner.name}};
  Strings keys{owner.key()};
  for (const auto& account : accounts) {
    keys.push_back(Owner{Owner::Kind::account, account}.key());
    keys.push_back(Owner{Owner::Kind::munge, account}.key());
  }
  return {.owner_keys = keys};
}

}  // namespace besd
