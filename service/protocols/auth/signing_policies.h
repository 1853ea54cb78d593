// Which subjects each of a site's authorities may vouch for. An authority follows its own policy files. An
// authority with no files follows what the nearest authority above says about the subordinate, or else the
// higher authority's own limits. So no authority can escape its limits through a subordinate. A file that
// cannot be read permits nobody.
#pragma once

#include <map>

#include "service/protocols/auth/certificates.h"
#include "service/protocols/auth/policy_file.h"

namespace besd {

class SigningPolicies {
 public:
  // Reads the policy files that lie beside the authority's file, HASH.0.
  void add(const Path& file, const X509* authority);

  // The chain runs from the end-entity certificate to the root. Throws if an issuer in the chain went beyond
  // its limits.
  void check(const std::vector<Certificate>& chain) const;

  // Each problem names a file that shuts its authority's certificates out.
  const Strings& problems() const { return problems_; }
  size_t file_count() const { return file_count_; }
  size_t authority_count() const { return authorities_.size(); }
  // The subjects of the root authorities that may vouch for anyone.
  Strings unlimited_roots() const;

 private:
  struct Policy {
    Path file;
    SigningRules rules;  // SELF has been replaced by the authority's name.
  };
  struct SiteAuthority {
    std::string subject;
    bool is_root = false;
    std::vector<Policy> policies;
  };

  Policy read_policy(const Path& file, const std::string& authority);
  std::vector<Policy> limits_on(const std::vector<Certificate>& chain, size_t index) const;

  std::map<std::string, SiteAuthority> authorities_;  // By fingerprint.
  size_t file_count_ = 0;
  Strings problems_;
};

}  // namespace besd
