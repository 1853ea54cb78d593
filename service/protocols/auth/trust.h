// Trust decides which certificate chains are believed: the chains of our own authority, and the chains of a
// site's authorities, subject to those authorities' CRLs and signing policies.
#pragma once

#include "service/protocols/auth/signing_policies.h"

namespace besd {

struct VerifiedChain {
  Certificate owner;              // The end-entity certificate, under any RFC 3820 proxies.
  bool ours = false;              // Issued by the service's own authority.
  Time expiry;                    // The earliest in the chain.
  std::vector<Certificate> path;  // What was needed of the chain, the leaf first, and the root left out.
};

struct Expiry {
  std::string kind;  // "server", "authority" or "crl".
  std::string file;
  Time time;
};

// No member changes after construction, so threads share a Trust without a lock.
class Trust {
 public:
  // The folder, if any, is hashed as /etc/grid-security/certificates is. Throws if a certificate or a CRL in
  // the folder is bad.
  Trust(const Path& own_authority, const Path& folder);

  // The leaf first. Throws with the cause.
  VerifiedChain verify(const std::vector<Certificate>& chain) const;
  // What expires when: each authority and each CRL.
  const std::vector<Expiry>& expiries() const { return expiries_; }
  const SigningPolicies& policies() const { return policies_; }

 private:
  void add_authority(const Path& file, const Certificate& certificate);
  void add_revocations(const Path& file);

  std::shared_ptr<X509_STORE> store_;
  Certificate own_;
  std::vector<Expiry> expiries_;
  SigningPolicies policies_;
};

}  // namespace besd
