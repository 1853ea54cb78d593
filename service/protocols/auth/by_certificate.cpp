// Callers who show a certificate.
#include "common/bytes.h"
#include "common/failure.h"
#include "service/protocols/auth/authenticator.h"

namespace besd {

namespace {

// A kept connection's chain is verified again after this time, for a CRL that has expired meanwhile.
constexpr Duration chain_believed_for = 10min;

std::shared_ptr<const Grounds> grounds_in(const VerifiedChain& chain) {
  std::string pem;
  for (const Certificate& link : chain.path) pem += pem_of(link.get());
  return std::make_shared<const Grounds>(Grounds{to_base64(pem), chain.expiry});
}

}  // namespace

Caller Authenticator::identify_certificate(Peer& peer) {
  if (peer.chain.empty())
    refuse(Refusal::not_authorized,
           "send a client certificate, a token as Authorization: Bearer, or a password: in a WS-Security "
           "UsernameToken for SOAP, as HTTP Basic "
           "elsewhere");
  return certify(peer, "", [&] { return peer.chain; });
}

Caller Authenticator::certify(Peer& peer, const std::string& token_id,
                              const std::function<std::vector<Certificate>()>& chain) {
  const auto site = current();
  const SteadyTime now = steady_now();
  const Certified& known = peer.certified;
  const bool is_current = known.generation == site->generation && now < known.until;
  if (known.caller && known.token_id == token_id && is_current) return *known.caller;
  try {
    const VerifiedChain verified = site->trust->verify(chain());
    const SteadyTime until = now + std::min(verified.expiry - current_time(), chain_believed_for);
    peer.certified = {caller_for(verified, *site), token_id, site->generation, until};
    return *peer.certified.caller;
  } catch (const std::runtime_error& error) {
    throw Refusal(Refusal::not_authorized, error.what());
  }
}

Caller Authenticator::caller_for(const VerifiedChain& chain, const Site& site) const {
  const Subject subject = subject_of(chain.owner.get());
  Caller caller{{Owner::Kind::certificate, subject.text()}};
  if (chain.ours) {
    const std::string serial = serial_of(chain.owner.get());
    const auto issued = site.issued.find(first_serial_of(serial));
    if (issued == site.issued.end())
      fail("the certificate {} has been revoked; ask the operator for a new one", caller.owner.name);
    caller.role = issued->second;
    if (chain.path.front() == chain.owner) caller.serial = serial;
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
    fail("the certificate {} is not mapped to an account (accounts.map_file); ask the operator to add it",
         caller.owner.name);
  caller.grounds = grounds_in(chain);
  return caller;
}

}  // namespace besd
