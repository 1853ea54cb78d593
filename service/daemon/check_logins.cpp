#include "service/daemon/check_logins.h"

#include "common/failure.h"
#include "common/munge_credential.h"
#include "common/unix_socket.h"
#include "service/daemon/commands.h"

namespace besd {

namespace {

// Hundreds of certificates or tokens may expire on one day.
Strings first_few(Strings findings, std::string_view where_to_look) {
  constexpr size_t most = 10;
  if (findings.size() <= most) return findings;
  const size_t more = findings.size() - most;
  findings.resize(most);
  findings.push_back(fmt::format("and {} more; see: {}", more, where_to_look));
  return findings;
}

std::string check_issued(const Settings& settings, Role role) {
  IssuedCertificates all = CertificateRegister(settings.state).list();
  std::erase_if(
      all, [&](const IssuedCertificate& one) { return one.role != role || one.is_replaced || !one.expires; });
  std::ranges::stable_sort(all, {}, &IssuedCertificate::expires);
  const Time now = current_time();
  Strings problems;
  for (const IssuedCertificate& one : all) {
    if (*one.expires >= now + expiry_warning) break;
    problems.push_back(fmt::format("the certificate of the {} {} {} on {}; issue a new one, or revoke {}",
                                   name_of(role), one.subject, *one.expires < now ? "expired" : "expires",
                                   format_time(*one.expires), one.serial));
  }
  if (!problems.empty()) fail("{}", join(first_few(problems, "besd cert list"), "\n"));
  if (all.empty()) return "";
  return fmt::format("{} certificates: {}, all valid until {} or later", name_of(role), all.size(),
                     format_time(*all.front().expires));
}

std::string check_munge(const Settings& settings) {
  const Path& socket = settings.auth.munge_socket;
  if (socket.empty()) return "";
  const Certificate server = load_certificates(settings.server_certificate()).front();
  redeem_munge_credential(socket, make_munge_credential(socket, server.get()), server.get());
  const auto agents = find_account(settings.auth.agent_account);
  if (!agents || agents->uid == 0) return "munged answers";
  return fmt::format("munged answers; on every node, {} must have the uid {}", agents->name, agents->uid);
}

std::string check_login_socket(const Settings& settings) {
  const Path& socket = settings.auth.login_socket;
  if (socket.empty()) return "";
  for (Path folder = socket.parent_path(); folder != folder.root_path(); folder = folder.parent_path()) {
    const auto status = std::filesystem::status(folder);
    if (exists(status) &&
        (status.permissions() & std::filesystem::perms::others_exec) == std::filesystem::perms::none)
      fail("users cannot reach accounts.login_socket, since {} is closed to them; put it in /run/besd",
           folder.string());
  }
  try {
    connect_to_socket(socket, 5s);
  } catch (const std::system_error& error) {
    fail("{}; start besd, which listens there or says why it cannot", error.what());
  }
  return "the login socket answers";
}

std::string check_issuer(const Settings& settings) {
  const OidcSettings& oidc = settings.auth.oidc;
  if (oidc.issuer.empty()) return "";
  if (!oidc.client_secret_file.empty() && trim(read_file(oidc.client_secret_file)).empty())
    fail(
        "oidc.client_secret_file is empty; put the client's secret there, or for a public client leave the "
        "key out");
  const size_t keys = OidcIssuer(oidc, settings.state).fresh(steady_now())->keys.size();
  if (keys == 0) fail("the issuer lists no keys, so nobody can sign in; give it a signing key");
  const std::string page = settings.public_url.empty() ? "https://HOST:PORT" : settings.public_url;
  return fmt::format("the issuer answers, with {} keys; its client {} needs the redirect URI {}/", keys,
                     oidc.client_id, page);
}

// A folder that cannot be read at all is reported with the certificates.
SigningPolicies signing_policies_of(const Settings& settings) {
  try {
    return Trust(Authority(settings.state).certificate_file(), settings.auth.ca_folder).policies();
  } catch (const std::runtime_error&) {
    return {};
  }
}

std::string check_signing_policies(const Settings& settings) {
  const SigningPolicies policies = signing_policies_of(settings);
  if (!policies.problems().empty()) fail("{}", join(policies.problems(), "\n"));
  if (policies.file_count() == 0) return "";
  return fmt::format("signing policies read: {}", policies.file_count());
}

// With a single authority, there is nobody else's subject for the authority to take.
Strings signing_policy_warnings(const Settings& settings) {
  const SigningPolicies policies = signing_policies_of(settings);
  if (policies.authority_count() < 2) return {};
  Strings warnings;
  for (const auto& subject : policies.unlimited_roots())
    warnings.push_back(
        fmt::format("the authority {} can vouch for any subject; give it a .namespaces file", subject));
  return first_few(warnings, "tls.ca_folder");
}

}  // namespace

std::vector<Check> login_checks(const Settings& settings) {
  std::vector<Check> checks{
      [&] { return check_munge(settings); }, [&] { return check_login_socket(settings); },
      [&] { return check_issuer(settings); }, [&] { return check_signing_policies(settings); }};
  for (const Role role : {Role::administrator, Role::user, Role::node})
    checks.emplace_back([&settings, role] { return check_issued(settings, role); });
  return checks;
}

Strings login_warnings(const Settings& settings) {
  // Tokens are short-lived by design, and their owners replace them.
  const Time soon = current_time() + std::chrono::days(7);
  Strings warnings;
  for (const AccessToken& token : TokenTable(settings.state).unexpired()) {
    if (token.expires >= soon) continue;
    const std::string name = token.name.empty() ? "" : fmt::format(" ({})", token.name);
    warnings.push_back(fmt::format("the token {}{} of {} expires on {}", token.id, name, token.owner.name,
                                   format_time(token.expires)));
  }
  warnings = first_few(warnings, "bes token list");
  for (const auto& warning : signing_policy_warnings(settings)) warnings.push_back(warning);

  const auto is_undated = [](const IssuedCertificate& one) { return !one.expires; };
  if (const auto undated = std::ranges::count_if(CertificateRegister(settings.state).list(), is_undated);
      undated > 0)
    warnings.push_back(fmt::format(
        "the expiry of {} certificates from version 1.0 is unknown; issue new ones, and revoke these",
        undated));
  const std::string& claim = settings.auth.oidc.account_claim;
  if (contains(Strings{"preferred_username", "name", "nickname"}, claim))
    warnings.push_back(
        fmt::format("make sure that the issuer lets no user change their {}, or they can become any account "
                    "(oidc.account_claim)",
                    claim));
  if (!settings.auth.knows_callers_uids()) return warnings;
  const auto agents = find_account(settings.auth.agent_account);
  if (!settings.auth.munge_socket.empty() && (!agents || agents->uid == 0))
    warnings.push_back(fmt::format(
        "no agent can log in with MUNGE, since {} is root or no account here (accounts.agent_account)",
        settings.auth.agent_account));
  if (!settings.auth.several_accounts)
    warnings.emplace_back(
        "without accounts.launcher, other accounts that log in with MUNGE or the login socket can ask, but "
        "not submit");
  return warnings;
}

}  // namespace besd
