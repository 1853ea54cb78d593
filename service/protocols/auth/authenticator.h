// Who is calling, in what role, and as which accounts.
#pragma once

#include "common/threads.h"
#include "service/model/activity/refusal.h"
#include "service/protocols/auth/authority.h"
#include "service/protocols/auth/grid_map.h"
#include "service/protocols/auth/login_memory.h"
#include "service/protocols/auth/passwords.h"
#include "service/protocols/auth/peer.h"
#include "service/protocols/auth/trust.h"

namespace besd {

// A role for a certificate of the site's authorities. Names are as Subject::text() gives them.
struct CertificateRole {
  Role role = Role::user;
  std::string subject;
  std::string issuer;
};

struct AuthSettings {
  Path state;
  Path ca_folder;
  Path map_file;
  std::vector<CertificateRole> roles;
  std::string pam_service;
  Path pam_folder;
  bool several_accounts = false;
  std::int64_t failed_logins_per_minute = 20;
  std::int64_t password_cache_seconds = 60;
  std::int64_t connections_per_caller = 2000;
};

struct Login {
  std::string name;
  std::string password;
};

class Authenticator {
 public:
  explicit Authenticator(AuthSettings settings);

  // A password, if sent, decides. `done` is called at once, or on another thread after hashing.
  void identify(const std::shared_ptr<Peer>& peer, std::optional<Login> login, Reply<Caller> done);
  // Throws a Refusal.
  Caller identify_certificate(Peer& peer);
  void stop() { hashing_.stop(); }

  // Reads every file again. One that is bad keeps its old contents, and is named in the result.
  Strings reload();
  std::vector<Expiry> expiries() { return current()->trust->expiries(); }

 private:
  struct Site {
    std::uint64_t generation = 0;
    std::shared_ptr<const Trust> trust;
    std::shared_ptr<const GridMap> map = std::make_shared<const GridMap>();
    std::map<std::string, Role> issued;
    std::map<std::string, PasswordUser> users;
    std::string stamp;  // Of the two files that besd's own commands change.
  };

  std::shared_ptr<const Site> current();
  Strings load(bool site_files_too);
  std::string own_files_stamp() const;
  Caller caller_for(const VerifiedChain& chain, const Site& site) const;
  Caller caller_for(const std::string& login, const Site& site) const;
  bool check_password(const Login& login, const Site& site, const std::string& source) const;
  std::string proof_of(const Login& login, const Site& site) const;
  void find_caller(const std::shared_ptr<Peer>& peer, std::optional<Login> login, Reply<Caller> done);
  Answer<Caller> give_place(Peer& peer, Caller caller) const;
  // Nothing if only hashing can tell.
  std::optional<Answer<Caller>> judge_login(Peer& peer, const Login& login, bool may_hash);

  const AuthSettings settings_;
  const Authority authority_;
  const UserFile users_;
  const std::string own_account_;
  const std::string secret_;
  LoginMemory memory_;
  Ledger connections_;

  std::mutex mutex_;  // Guards site_, which is replaced whole and never changed.
  std::shared_ptr<const Site> site_ = std::make_shared<const Site>();

  WorkerPool hashing_{"passwords", 1};
};

}  // namespace besd
