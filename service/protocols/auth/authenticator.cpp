#include "service/protocols/auth/authenticator.h"

#include <unistd.h>

#include "common/accounts.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/log.h"

namespace besd {

namespace {

// A kept connection's chain is verified again after this, for a CRL that has expired meanwhile.
constexpr Time chain_believed_for = 600 * one_second;
constexpr size_t most_waiting_logins = 2000;

Authenticator::Verdict denied(const std::string& why) {
  return tl::unexpected(Refusal(Refusal::not_authorized, why));
}

}  // namespace

Authenticator::Authenticator(AuthSettings settings)
    : settings_(std::move(settings)),
      authority_(settings_.state),
      users_(settings_.state),
      own_account_(account_of(geteuid()).name),
      secret_(random_token()),
      memory_(settings_.failed_logins_per_minute, settings_.password_cache_seconds * one_second) {
  if (const Strings problems = reload(); !problems.empty()) fail("{}", join(problems, "\n"));
}

std::string Authenticator::own_files_stamp() const {
  return file_stamp(users_.file()) + file_stamp(authority_.register_file());
}

Strings Authenticator::reload() { return load(true); }

Strings Authenticator::load(bool site_files_too) {
  const std::lock_guard lock(mutex_);
  auto site = std::make_shared<Site>(*site_);
  Strings problems;
  const auto attempt = [&](const std::function<void()>& read) {
    try {
      read();
    } catch (const std::exception& error) {
      problems.emplace_back(error.what());
    }
  };
  site->stamp = own_files_stamp();
  ++site->generation;
  attempt([&] { site->users = users_.load(); });
  attempt([&] { site->issued = authority_.roles(); });
  if (site_files_too)
    attempt([&] {
      site->trust = std::make_shared<const Trust>(authority_.certificate_file(), settings_.ca_folder);
    });
  if (site_files_too && !settings_.map_file.empty()) {
    attempt([&] {
      site->map =
          std::make_shared<const GridMap>(parse_grid_map(read_file(settings_.map_file), settings_.map_file));
    });
  }
  site_ = std::move(site);
  return problems;
}

std::shared_ptr<const Authenticator::Site> Authenticator::current() {
  const std::string stamp = own_files_stamp();
  std::unique_lock lock(mutex_);
  if (site_->stamp != stamp) {
    lock.unlock();
    for (const auto& problem : load(false)) log_error("{}; keeping what was read before", problem);
    lock.lock();
  }
  return site_;
}

void Authenticator::identify(const std::shared_ptr<Peer>& peer, std::optional<Login> login,
                             std::function<void(Verdict)> done) {
  std::optional<Verdict> verdict;
  try {
    verdict = login ? judge_login(*peer, *login, false) : identify_certificate(*peer);
  } catch (const Refusal& refusal) {
    verdict = tl::unexpected(refusal);
  }
  if (!verdict && hashing_.waiting() >= most_waiting_logins)
    verdict = tl::unexpected(
        Refusal(Refusal::unavailable, "too many logins are waiting to be checked; try again later"));
  if (verdict) {
    done(std::move(*verdict));
    return;
  }
  hashing_.post([this, peer, login = login.value_or(Login{}), done = std::move(done)] {
    done(judge_login(*peer, login, true).value_or(denied("the login could not be checked")));
  });
}

Caller Authenticator::identify_certificate(Peer& peer) {
  if (peer.chain.empty())
    refuse(Refusal::not_authorized,
           "send a client certificate, or a password: in a WS-Security UsernameToken for SOAP, as HTTP Basic "
           "elsewhere");
  const auto site = current();
  const Time now = current_time();
  if (peer.certified && peer.certified_by == site->generation && now < peer.certified_until)
    return *peer.certified;
  try {
    const VerifiedChain chain = site->trust->verify(peer.chain);
    Caller caller = caller_for(chain, *site);
    caller.source = peer.address;
    peer.certified = caller;
    peer.certified_by = site->generation;
    peer.certified_until = std::min(chain.expiry, now + chain_believed_for);
    return caller;
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::not_authorized, error.what());
  }
}

Caller Authenticator::caller_for(const VerifiedChain& chain, const Site& site) const {
  const Subject subject = subject_of(chain.owner.get());
  Caller caller{{Owner::Kind::certificate, subject.text()}};
  if (chain.ours) {
    const auto issued = site.issued.find(lower(serial_of(chain.owner.get())));
    if (issued == site.issued.end()) fail("the certificate {} has been revoked", caller.owner.name);
    caller.role = issued->second;
  }
  for (const CertificateRole& entry : settings_.roles) {
    if (entry.subject == caller.owner.name && entry.issuer == issuer_of(chain.owner.get()).text())
      caller.role = entry.role;
  }
  if (caller.role == Role::node) {
    // Host certificates say "host/n1.example.org"; the node is n1 unless we issued the name ourselves.
    const std::string name = subject.common_name();
    caller.node = chain.ours ? name : split(split(name, "/").back(), ".")[0];
    return caller;
  }
  if (const auto mapped = site.map->find(caller.owner.name); mapped != site.map->end())
    caller.accounts = mapped->second;
  if (!settings_.several_accounts &&
      (chain.ours || !caller.accounts.empty() || caller.role == Role::administrator))
    caller.accounts = {own_account_};
  if (caller.accounts.empty() && caller.role == Role::user)
    fail("the certificate {} is not mapped to an account (accounts.map_file)", caller.owner.name);
  return caller;
}

Caller Authenticator::caller_for(const std::string& login, const Site& site) const {
  Caller caller{{Owner::Kind::login, login}, Role::user, {login}};
  if (const auto user = site.users.find(login); user != site.users.end()) {
    if (user->second.administrator) caller.role = Role::administrator;
    if (!user->second.account.empty()) caller.accounts = {user->second.account};
  }
  if (!settings_.several_accounts) caller.accounts = {own_account_};
  return caller;
}

// What a password was checked against is part of the proof, so a change takes effect at once.
std::string Authenticator::proof_of(const Login& login, const Site& site) const {
  const auto user = site.users.find(login.name);
  const std::string basis = user != site.users.end()
                                ? user->second.hash
                                : fmt::format("{} {}", site.generation, file_stamp("/etc/shadow"));
  return sha256_hex(join({secret_, basis, login.name, login.password}, "\n"));
}

std::optional<Authenticator::Verdict> Authenticator::judge_login(Peer& peer, const Login& login,
                                                                 bool may_hash) {
  const auto site = current();
  const Time now = current_time();
  const auto user = site->users.find(login.name);
  const bool by_pam =
      user == site->users.end() && !settings_.pam_service.empty() && is_account_name(login.name);

  const std::string proof = proof_of(login, *site);
  // A connection that has shown the password is not cut off by someone else's guesses.
  const bool verified = memory_.verified(proof, now);
  if (peer.password_proof != proof && (memory_.blocked(peer.address, login.name, now) ||
                                       (!verified && !memory_.may_try(peer.address, now)))) {
    memory_.note_failure(peer.address, login.name, now);
    return denied(
        fmt::format("too many failed logins from {} (limits.failed_logins_per_minute); try again in a minute",
                    peer.address));
  }
  if (!verified) {
    if (!may_hash) return std::nullopt;
    bool accepted = false;
    try {
      accepted = by_pam ? pam_accepts(settings_.pam_service, settings_.pam_folder, login.name, login.password,
                                      peer.address)
                        : matches_hash(login.password, user != site->users.end() ? user->second.hash : "");
    } catch (const std::runtime_error& error) {
      log_error("{}", error.what());
    }
    if (!accepted || login.password.find('\0') != std::string::npos) {
      peer.password_proof.clear();
      memory_.note_failure(peer.address, login.name, now);
      // An unknown name may be a password typed in the wrong place.
      log_warning("audit: failed login{} from {}", user != site->users.end() ? " as " + login.name : "",
                  peer.address);
      return denied("wrong user name or password");
    }
    memory_.note_success(proof, now);
  }
  peer.password_proof = proof;
  Caller caller = caller_for(login.name, *site);
  caller.source = peer.address;
  return caller;
}

}  // namespace besd
