// Callers who show a token, or the status page's cookie. Neither has rights of its own: at each use the
// token's or the cookie's maker is judged again, on the grounds that let the maker in when the token was
// made.
#include "common/bytes.h"
#include "common/token_proof.h"
#include "service/protocols/auth/authenticator.h"

namespace besd {

namespace {

Answer<Caller> bearer_of(const StoredToken& stored, Answer<Caller> maker) {
  const AccessToken& token = stored.token;
  if (!maker && maker.error().kind() != Refusal::not_authorized) return maker;
  if (!maker)
    return denied(
        fmt::format("the maker of the token {} has lost access: {}", token.id, maker.error().what()));
  // A chain that still verifies is the maker's, whichever of the site's authorities now leads to the maker's
  // certificate.
  const bool is_certified = token.owner.kind == Owner::Kind::certificate;
  const bool has_same_grounds =
      maker->grounds && (is_certified || maker->grounds->evidence == stored.evidence);
  if (maker->owner != token.owner || !has_same_grounds)
    return denied(fmt::format(
        "the maker of the token {} has had its password or account changed; make a new token", token.id));
  maker->token_id = token.id;
  maker->is_read_only = token.is_read_only;
  return maker;
}

// The cause tells the router to have the browser drop its cookie.
Answer<Caller> sign_in_has_ended(const std::string& why) {
  return tl::unexpected(
      Refusal(Refusal::not_authorized, "this sign-in has ended" + why).because(Refusal::not_found));
}

}  // namespace

void Authenticator::identify_token(const std::shared_ptr<Peer>& peer, const BearerToken& shown,
                                   Reply<Caller> done) {
  const Reply<Caller> audited = auditing(peer, "a token", std::move(done));
  if (sign_on_ && !shown.secret.starts_with(token_prefix))
    return sign_on_->check_access_token(*peer, shown.secret, shown.shown_at, judging_vouched(peer, audited));
  const auto stored = answer_of([&] { return help_.tokens.find(shown.secret); });
  if (!stored) return audited(tl::unexpected(stored.error()));
  judge_token(peer, *stored, audited);
}

Strings Authenticator::token_proofs(const std::string& hash_start, const Peer& peer,
                                    const std::string& public_url) const {
  // With starts of any length, a stranger could find out a whole hash, a digit at a time.
  if (hash_start.size() != token_hash_start_size) return {};
  const auto hash = help_.tokens.hash_starting_with(hash_start);
  if (!hash) return {};
  Strings proofs{token_proof_for_certificate(*hash, peer.server_certificate.get())};
  if (!public_url.empty()) proofs.push_back(token_proof_for_url(*hash, public_url));
  return proofs;
}

void Authenticator::identify_session(const std::shared_ptr<Peer>& peer, const PageCookie& shown,
                                     Reply<Caller> done) {
  const auto found = answer_of([&] { return help_.sessions.find(shown.secret); });
  if (!found) return done(tl::unexpected(found.error()));
  const std::shared_ptr<const StoredToken>& session = *found;
  const Time now = current_time();
  if (!session || session->token.expires <= now) return done(sign_in_has_ended("; sign in again"));
  const bool has_key = PageSessions::has_key(*session, shown.key);
  if (!has_key && !PageSessions::has_ticket(*session, shown.ticket, shown.path, now)) {
    // Any server on another port of this host may have been sent the cookie, so the cookie alone counts for
    // nothing.
    if (!peer->chain.empty()) return done(answer_of([&] { return identify_certificate(*peer); }));
    return done(
        denied("the status page's cookie is not enough by itself; open the page, and go on from there"));
  }
  const auto token_id = PageSessions::token_behind(*session);
  const auto stored = answer_of([&] { return token_id ? help_.tokens.with_id(*token_id) : session; });
  if (!stored) return done(tl::unexpected(stored.error()));
  const auto judged = [session, token_id, has_key, done = std::move(done)](Answer<Caller> caller) {
    if (!caller && caller.error().kind() == Refusal::not_authorized)
      return done(sign_in_has_ended(", since the login behind it no longer counts; sign in again"));
    if (caller) {
      caller->token_id = token_id.value_or("");
      caller->session_id = session->token.id;
      caller->is_read_only = caller->is_read_only || !has_key;
    }
    done(std::move(caller));
  };
  judge_token(peer, *stored, judged);
}

void Authenticator::judge_token(const std::shared_ptr<Peer>& peer,
                                const std::shared_ptr<const StoredToken>& stored, Reply<Caller> done) {
  if (!stored)
    return done(denied("the token is unknown, or has been revoked; make a new one with bes token create"));
  const AccessToken& token = stored->token;
  if (token.expires <= current_time())
    return done(denied(
        fmt::format("the token {} expired on {}; make a new one", token.id, format_time(token.expires))));
  find_maker(peer, *stored, [stored, done = std::move(done)](Answer<Caller> maker) {
    done(bearer_of(*stored, std::move(maker)));
  });
}

void Authenticator::find_maker(const std::shared_ptr<Peer>& peer, const StoredToken& stored,
                               Reply<Caller> done) {
  const Owner& owner = stored.token.owner;
  if (owner.kind == Owner::Kind::certificate) {
    const auto chain = [&] {
      return parse_certificates(from_base64(stored.evidence).value_or(""), "the token");
    };
    done(answer_of([&] { return certify(*peer, stored.token.id, chain); }));
  } else if (owner.kind == Owner::Kind::login) {
    find_login_maker(*peer, owner.name, std::move(done));
  } else if (owner.kind == Owner::Kind::oidc) {
    find_vouched_maker(peer, stored, std::move(done));
  } else if (!settings_.knows_callers_uids()) {
    done(denied("this service no longer takes MUNGE credentials, and has no login socket"));
  } else {
    judge_uid(*peer, parse_number<uid_t>(stored.evidence).value_or(0), std::move(done));
  }
}

void Authenticator::find_login_maker(const Peer& peer, const std::string& name, Reply<Caller> done) {
  const auto site = current();
  if (site->users.contains(name)) return done(caller_for(name, *site));
  if (settings_.pam_service.empty()) return done(denied("there is no user " + name));
  const auto judge = [this, name, site, source = peer.address] {
    if (!pam_accepts(settings_.pam_service, settings_.pam_folder, name, std::nullopt, source))
      refuse(Refusal::not_authorized, "PAM refuses the account {}", name);
    return caller_for(name, *site);
  };
  judge_account(peer, "pam " + name, judge, std::move(done));
}

}  // namespace besd
