// Who is asking, and whose an activity is.
#pragma once

#include <stop_token>

#include "common/names.h"

namespace besd {

// Who submitted an activity. The kind is part of it, so a login never equals a subject.
struct Owner {
  // A job submitted straight to the scheduler has no owner, and belongs to its account.
  // The numbers are stored, so a new kind goes last.
  enum class Kind { certificate, login, account };
  Kind kind = Kind::account;
  std::string name;

  std::string key() const;
  static Owner from_key(std::string_view key);
  std::optional<std::string> shown() const {
    return kind == Kind::account ? std::nullopt : std::optional(name);
  }
  bool operator==(const Owner&) const = default;
};
template <>
inline constexpr auto names_of<Owner::Kind> =
    std::to_array<std::string_view>({"certificate", "login", "account"});

enum class Role { user, administrator, node };
template <>
inline constexpr auto names_of<Role> = std::to_array<std::string_view>({"user", "administrator", "node"});

// Someone who has been authenticated.
struct Caller {
  Owner owner;
  Role role = Role::user;
  Strings accounts;  // The default first.
  std::string node;  // For Role::node.
  std::string source;
  std::stop_token gone;  // Set once the client has hung up, so that nothing need be read or awaited for it.

  // The keys of the owners whose activities are this caller's own.
  Strings own_keys() const;
};

}  // namespace besd
