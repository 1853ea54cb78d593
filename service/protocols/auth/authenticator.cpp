#include "service/protocols/auth/authenticator.h"

#include <unistd.h>

#include "common/accounts.h"
#include "common/bytes.h"
#include "common/failure.h"
#include "common/log.h"

namespace besd {

namespace {

// A kept connection's chain is verified again after this, for a CRL that has expired meanwhile.
constexpr Duration chain_believed_for = 10min;
constexpr size_t most_waiting_logins = 2000;

Answer<Caller> denied(const std::string& why) {
  return tl::unexpected(Refusal(Refusal::not_authorized, why));
}

}  // namespace

Authenticator::Authenticator(AuthSettings settings)
    : settings_(std::move(settings)),
      authority_(settings_.state),
      users_(settings_.state),
      own_account_(account_of(geteuid()).name),
      secret_(random_token()),
      memory_(settings_.failed_logins_per_minute, from_seconds(settings_.password_cache_seconds)) {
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
      MapFile file = parse_grid_map(read_file(settings_.map_file), settings_.map_file);
      for (const auto& problem : file.problems) log_error("{}; this line maps nobody", problem);
      // A file with no good line at all was spoilt as a whole, and must not shut everyone out.
      const bool is_spoilt = file.map.empty() && !file.problems.empty() && !site->map->empty();
      if (is_spoilt) fail("{} has no good line", settings_.map_file.string());
      site->map = std::make_shared<const GridMap>(std::move(file.map));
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
                             Reply<Caller> done) {
  find_caller(peer, std::move(login), [this, peer, done = std::move(done)](Answer<Caller> caller) {
    done(caller ? give_place(*peer, std::move(*caller)) : std::move(caller));
  });
}

// An administrator can always get in, and may stand for every node's agent.
Answer<Caller> Authenticator::give_place(Peer& peer, Caller caller) const {
  if (std::string key = caller.owner.key(); key != peer.caller_key || !peer.place) {
    peer.caller_key = std::move(key);
    const bool is_bounded = caller.role != Role::administrator;
    peer.place =
        connections_.add_within(peer.caller_key, is_bounded ? 1 : 0, settings_.connections_per_caller);
  }
  if (!peer.place) {
    return tl::unexpected(Refusal(Refusal::unavailable,
                                  fmt::format("{} already has {} connections (limits.connections_per_caller)",
                                              caller.owner.name, settings_.connections_per_caller)));
  }
  if (!peer.book_body(peer.body_size)) {
    const std::string why = caller.owner.name + " has too many large requests under way; try again later";
    return tl::unexpected(Refusal(Refusal::unavailable, why));
  }
  caller.gone = peer.gone.get_token();
  return caller;
}

void Authenticator::find_caller(const std::shared_ptr<Peer>& peer, std::optional<Login> login,
                                Reply<Caller> done) {
  if (!login) return done(answer_of([&] { return identify_certificate(*peer); }));
  if (auto caller = judge_login(*peer, *login, false)) return done(std::move(*caller));
  // On a head node everyone has the same address, so the name is part of whose turn it is.
  const std::string turn = peer->address + " " + login->name.substr(0, 128);
  if (hashing_.waiting() >= most_waiting_logins || hashing_.waiting(turn) >= most_waiting_logins / 4) {
    const char* why = "too many logins are waiting to be checked; try again later";
    return done(tl::unexpected(Refusal(Refusal::unavailable, why)));
  }
  hashing_.post(turn, [this, peer, login = std::move(*login), done = std::move(done)] {
    if (peer->gone.stop_requested()) return done(tl::unexpected(client_has_gone()));
    done(judge_login(*peer, login, true).value_or(denied("the login could not be checked")));
  });
}

Caller Authenticator::identify_certificate(Peer& peer) {
  if (peer.chain.empty())
    refuse(Refusal::not_authorized,
           "send a client certificate, or a password: in a WS-Security UsernameToken for SOAP, as HTTP Basic "
           "elsewhere");
  const auto site = current();
  const SteadyTime now = steady_now();
  if (peer.certified && peer.certified_by == site->generation && now < peer.certified_until)
    return *peer.certified;
  try {
    const VerifiedChain chain = site->trust->verify(peer.chain);
    Caller caller = caller_for(chain, *site);
    caller.source = peer.address;
    peer.certified = caller;
    peer.certified_by = site->generation;
    peer.certified_until = now + std::min(chain.expiry - current_time(), chain_believed_for);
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
  const bool is_known = chain.ours || !caller.accounts.empty() || caller.role == Role::administrator;
  if (!settings_.several_accounts && is_known) caller.accounts = {own_account_};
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

// Slow on purpose, and as slow for a name that does not exist.
bool Authenticator::check_password(const Login& login, const Site& site, const std::string& source) const {
  // The C libraries would read only up to it.
  if (login.password.find('\0') != std::string::npos) return false;
  try {
    const auto user = site.users.find(login.name);
    if (user != site.users.end()) return matches_hash(login.password, user->second.hash);
    if (settings_.pam_service.empty() || !is_account_name(login.name))
      return matches_hash(login.password, "");
    return pam_accepts(settings_.pam_service, settings_.pam_folder, login.name, login.password, source);
  } catch (const std::runtime_error& error) {
    log_error("{}", error.what());
    return false;
  }
}

std::optional<Answer<Caller>> Authenticator::judge_login(Peer& peer, const Login& login, bool may_hash) {
  const auto site = current();
  const SteadyTime now = steady_now();
  const std::string proof = proof_of(login, *site);
  const bool verified = memory_.verified(proof, now);
  const bool throttled =
      memory_.blocked(peer.address, login.name, now) || (!verified && !memory_.may_try(peer.address, now));
  // A connection that has shown the password is not cut off by someone else's guesses.
  if (throttled && peer.password_proof != proof) {
    memory_.note_failure(peer.address, login.name, now);
    return denied(
        fmt::format("too many failed logins from {} (limits.failed_logins_per_minute); try again in a minute",
                    peer.address));
  }
  if (!verified) {
    if (!may_hash) return std::nullopt;
    if (!check_password(login, *site, peer.address)) {
      peer.password_proof.clear();
      memory_.note_failure(peer.address, login.name, now);
      // An unknown name may be a password typed in the wrong place.
      const std::string as_whom = site->users.contains(login.name) ? " as " + login.name : "";
      log_warning("audit: failed login{} from {}", as_whom, peer.address);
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
