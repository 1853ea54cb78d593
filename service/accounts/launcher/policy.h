// Which accounts the launcher may become. Everything that decides this is root's: the command line, the
// account database and slurm.conf. Nothing comes from besd but the account's name.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include <sys/types.h>

namespace besd {

struct UidRange {
  uid_t first = 0;
  uid_t last = 0;
};

struct AccountPolicy {
  uid_t caller = 0;  // besd's own account.
  uid_t min_uid = 1000;
  std::vector<UidRange> extra_uids;  // People whose uids lie in the reserved range.
  std::vector<std::string> groups;   // If any are named, the account must be in one of them.
  std::vector<std::string> slurm_confs;
};

struct Identity {
  std::string name;
  uid_t uid = 0;
  gid_t gid = 0;
};

// Judges by the ids alone, and looks nothing up.
bool is_ordinary(const Identity& account, const AccountPolicy& policy);

// find_identity() and objection_to() throw if a lookup fails, as when a directory service is away: a failed
// lookup is neither a yes nor a no.
std::optional<Identity> find_identity(const std::string& name);
// Why the launcher must not become this account, or nothing.
std::optional<std::string> objection_to(const Identity& account, const AccountPolicy& policy);

}  // namespace besd
