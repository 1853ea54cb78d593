// Callers who give a name and a password.
#include "common/bytes.h"
#include "common/log.h"
#include "service/protocols/auth/authenticator.h"

namespace besd {

namespace {

constexpr size_t most_waiting_logins = 2000;

}  // namespace

void Authenticator::identify_login(const std::shared_ptr<Peer>& peer, const Login& login,
                                   Reply<Caller> done) {
  if (auto caller = judge_login(*peer, login, false)) return done(std::move(*caller));
  // On a head node everyone has the same address, so turns go by address and name together.
  const std::string turn = peer->address + " " + login.name.substr(0, 128);
  if (hashing_.waiting() >= most_waiting_logins || hashing_.waiting(turn) >= most_waiting_logins / 4) {
    const char* why = "too many logins are waiting to be checked; try again later";
    return done(tl::unexpected(Refusal(Refusal::unavailable, why)));
  }
  hashing_.post(turn, [this, peer, login, done = std::move(done)] {
    if (peer->gone.stop_requested()) return done(tl::unexpected(client_has_gone()));
    done(judge_login(*peer, login, true).value_or(denied("the login could not be checked")));
  });
}

Caller Authenticator::caller_for(const std::string& login, const Site& site) const {
  Caller caller{{Owner::Kind::login, login}, Role::user, {login}};
  Grounds grounds{"pam"};
  if (const auto user = site.users.find(login); user != site.users.end()) {
    // So a new password, or a new user of the same name, ends the tokens made with the old password.
    grounds.evidence = "password " + sha256_hex(user->second.hash);
    if (user->second.administrator) caller.role = Role::administrator;
    if (!user->second.account.empty()) caller.accounts = {user->second.account};
  }
  if (!settings_.several_accounts) caller.accounts = {own_account_};
  caller.grounds = std::make_shared<const Grounds>(std::move(grounds));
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
  // The C libraries would read only up to a zero byte.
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
    // A proxy may have passed the connection on to the guesser, who must not go on trying there.
    peer.password_proof.clear();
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
  return caller_for(login.name, *site);
}

}  // namespace besd
