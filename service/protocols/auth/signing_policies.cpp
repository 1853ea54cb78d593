#include "service/protocols/auth/signing_policies.h"

#include <algorithm>

#include "common/failure.h"

namespace besd {

namespace {

// "openssl rehash" links HASH.0 to lab.pem, but makes no link to lab.namespaces.
std::vector<Path> policy_files_beside(const Path& authority) {
  std::vector<Path> files;
  for (Path file : {authority, std::filesystem::weakly_canonical(authority)}) {
    for (const char* extension : {".namespaces", ".signing_policy"}) {
      file.replace_extension(extension);
      // A link that leads nowhere counts, as a file that cannot be read.
      if (std::filesystem::exists(std::filesystem::symlink_status(file))) files.push_back(file);
    }
  }
  return files;
}

SigningRules rules_about(const std::string& issuer, SigningRules rules) {
  std::erase_if(rules, [&](const SigningRule& rule) { return !same_ignoring_case(rule.issuer, issuer); });
  return rules;
}

// A denial wins, wherever it stands.
bool rules_permit(const SigningRules& rules, const Subject& subject) {
  bool is_permitted = false;
  for (const SigningRule& rule : rules) {
    if (!rule.subjects.matches(subject)) continue;
    if (!rule.permits) return false;
    is_permitted = true;
  }
  return is_permitted;
}

}  // namespace

void SigningPolicies::add(const Path& file, const X509* authority) {
  SiteAuthority& entry = authorities_[fingerprint_of(authority)];
  entry.subject = subject_of(authority).text();
  entry.is_root = entry.subject == issuer_of(authority).text();
  for (const Path& policy_file : policy_files_beside(file)) {
    // One file has several names: by OpenSSL's old hash, by its new hash, and for people.
    const auto is_same_file = [&](const Policy& known) {
      std::error_code unreadable;
      return std::filesystem::equivalent(known.file, policy_file, unreadable);
    };
    if (std::ranges::none_of(entry.policies, is_same_file))
      entry.policies.push_back(read_policy(policy_file, entry.subject));
  }
}

SigningPolicies::Policy SigningPolicies::read_policy(const Path& file, const std::string& authority) {
  ++file_count_;
  try {
    const std::string text = read_file(file);
    SigningRules rules =
        file.extension() == ".namespaces" ? parse_namespaces(text) : parse_signing_policy(text);
    for (SigningRule& rule : rules) {
      if (rule.issuer.empty()) rule.issuer = authority;
    }
    if (rules_about(authority, rules).empty()) fail("no rule has this authority as its issuer");
    return {file, std::move(rules)};
  } catch (const std::runtime_error& error) {
    problems_.push_back(fmt::format("{}: {}; until that is mended, no certificate from {} is accepted",
                                    file.string(), error.what(), authority));
    return {file};
  }
}

// The policies that bind the authority at this place in the chain, each policy with only the rules that apply
// to the authority.
std::vector<SigningPolicies::Policy> SigningPolicies::limits_on(const std::vector<Certificate>& chain,
                                                                size_t index) const {
  const std::string issuer = subject_of(chain[index].get()).text();
  for (size_t above = index; above < chain.size(); ++above) {
    const auto authority = authorities_.find(fingerprint_of(chain[above].get()));
    if (authority == authorities_.end()) continue;
    std::vector<Policy> limits;
    for (const Policy& policy : authority->second.policies) {
      SigningRules rules = rules_about(issuer, policy.rules);
      const bool is_own = above == index;
      if (is_own || !rules.empty()) limits.push_back({policy.file, std::move(rules)});
    }
    if (!limits.empty()) return limits;
  }
  const bool is_root = index + 1 == chain.size();
  return is_root ? std::vector<Policy>() : limits_on(chain, index + 1);
}

void SigningPolicies::check(const std::vector<Certificate>& chain) const {
  for (size_t issuer = 1; issuer < chain.size(); ++issuer) {
    const Subject subject = subject_of(chain[issuer - 1].get());
    for (const Policy& policy : limits_on(chain, issuer)) {
      if (rules_permit(policy.rules, subject)) continue;
      fail("the certificate {} is not accepted: {} does not let {} sign that subject (tls.ca_folder)",
           subject.text(), policy.file.filename().string(), subject_of(chain[issuer].get()).text());
    }
  }
}

Strings SigningPolicies::unlimited_roots() const {
  Strings subjects;
  for (const auto& [fingerprint, authority] : authorities_) {
    if (authority.is_root && authority.policies.empty()) subjects.push_back(authority.subject);
  }
  return subjects;
}

}  // namespace besd
