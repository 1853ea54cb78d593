// Callers whose uid MUNGE or the login socket vouches for. Either way, the owner is the account itself. A
// MUNGE credential is answered with a short-lived secret, so that thousands of agents do not keep munged
// busy.
#include "common/munge_credential.h"
#include "service/protocols/auth/authenticator.h"

namespace besd {

namespace {

Answer<uid_t> uid_behind(const Path& socket, const std::string& credential, const Peer& peer) {
  try {
    return redeem_munge_credential(socket, credential, peer.server_certificate.get());
  } catch (const MungeIsAway& error) {
    return tl::unexpected(Refusal(Refusal::unavailable, fmt::format("the service's {}", error.what())));
  } catch (const std::runtime_error& error) {
    return tl::unexpected(Refusal(Refusal::not_authorized, error.what()));
  }
}

}  // namespace

void Authenticator::identify_munge(const std::shared_ptr<Peer>& peer, const MungeCredential& shown,
                                   Reply<Caller> done) {
  if (settings_.munge_socket.empty())
    return done(
        denied("this service does not take MUNGE credentials (accounts.munge_socket); use the site's client "
               "settings, or another login"));
  // A later slice of an upload has the uid already. The slice's credential is used up, and the secret may
  // have expired.
  std::optional<uid_t>& uid = shown.login->uid;
  if (!uid && shown.is_secret) uid = munge_secrets_.uid_in(shown.text, steady_now());
  if (uid) return judge_uid(*peer, *uid, std::move(done));
  if (shown.is_secret)
    return done(denied("the MUNGE secret is unknown or has expired; send a new credential"));
  lookups_.post_unless(
      peer->gone.get_token(), peer->address,
      [this, peer, shown, done] { redeem_credential(peer, shown, done); },
      [done] { done(tl::unexpected(client_has_gone())); });
}

// Waits for munged.
void Authenticator::redeem_credential(const std::shared_ptr<Peer>& peer, const MungeCredential& shown,
                                      const Reply<Caller>& done) {
  const Answer<uid_t> uid = uid_behind(settings_.munge_socket, shown.text, *peer);
  if (!uid) {
    audit_refusal(*peer, "MUNGE", uid.error().what());
    return done(tl::unexpected(uid.error()));
  }
  shown.login->uid = *uid;
  judge_uid(*peer, *uid, [this, peer, login = shown.login, done](Answer<Caller> caller) {
    if (caller) {
      login->new_secret = munge_secrets_.issue(*login->uid, steady_now());
    } else {
      audit_refusal(*peer, "MUNGE", caller.error().what());
    }
    done(std::move(caller));
  });
}

void Authenticator::identify_by_socket(const Peer& peer, const SocketCredential& shown, Reply<Caller> done) {
  if (!login_socket_)
    return done(
        denied("this service has no login socket (accounts.login_socket); use the site's client settings, or "
               "another login"));
  // A later slice of a long upload has the uid already.
  std::optional<uid_t>& uid = shown.login->uid;
  if (!uid) uid = login_socket_->uid_in(shown.text, peer.server_certificate.get());
  if (uid) return judge_uid(peer, *uid, std::move(done));
  constexpr const char* why = "the login socket's credential has expired, or was not made for this service";
  audit_refusal(peer, "the login socket", why);
  done(denied(why));
}

void Authenticator::judge_uid(const Peer& peer, uid_t uid, Reply<Caller> done) {
  judge_account(peer, fmt::format("uid {}", uid), [this, uid] { return caller_for(uid); }, std::move(done));
}

Caller Authenticator::caller_for(uid_t uid) const {
  if (uid == 0)
    refuse(Refusal::not_authorized,
           "root gets no role from MUNGE or the login socket; use the administrator's settings");
  const auto agents = find_account(settings_.agent_account);
  if (agents && agents->uid == uid) return {{Owner::Kind::munge, agents->name}, Role::node};

  const auto account = find_account(account_of(uid).name);
  const std::string hint = fmt::format("An agent needs the uid that {} has here (accounts.agent_account)",
                                       settings_.agent_account);
  if (!account || account->uid != uid)
    refuse(Refusal::not_authorized, "the uid {} has no account on the service's machine. {}", uid, hint);
  if (const auto objection = help_.objection_to(*account))
    refuse(Refusal::not_authorized, "the uid {} gets no role from MUNGE or the login socket: {}. {}", uid,
           *objection, hint);
  Caller caller{{Owner::Kind::munge, account->name}, Role::user, {account->name}};
  caller.grounds = std::make_shared<const Grounds>(Grounds{std::to_string(uid)});
  return caller;
}

}  // namespace besd
