// What downloads and uploads share: trying again, and in other ways, until a transfer is done or hopeless.
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "service/accounts/runner/attempt.h"

namespace besd {

namespace {

constexpr int most_redirects = 10;

bool worth_retrying(CURLcode code, long status) {
  if (code == CURLE_HTTP_RETURNED_ERROR) return status >= 500 || status == 408 || status == 429;
  constexpr std::array passing{
      CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_RESOLVE_PROXY, CURLE_COULDNT_CONNECT, CURLE_PARTIAL_FILE,
      CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,           CURLE_SEND_ERROR,      CURLE_RECV_ERROR,
      CURLE_HTTP2_STREAM};
  return std::ranges::count(passing, code) > 0;
}

// Redirects are followed here, so that each hop is judged, and a password goes only to the server that the
// password is for.
void follow_redirect(RemoteFile& remote, const std::string& location) {
  const Uri next = Uri::parse(location);
  if (next.scheme != "http" && next.scheme != "https" && next.scheme != "ftp" && next.scheme != "ftps")
    fail("the server redirects to the scheme {}", in_quotes(next.scheme));
  if (next.origin != Uri::parse(remote.uri).origin) remote.credential.reset();
  remote.uri = next.without_password;
}

// libcurl takes one key for each connection, so the keys are tried in turn.
class SshKeys {
 public:
  explicit SshKeys(const std::string& scheme) : is_ssh_(scheme == "sftp" || scheme == "scp") {
    if (!is_ssh_) return;
    for (const Path& file : entries_of(account_of(geteuid()).home + "/.ssh")) {
      const bool is_key = file.filename().native().starts_with("id_") && file.extension() != ".pub";
      if (is_key && access(file.c_str(), R_OK) == 0) keys_.push_back(file);
    }
  }

  void offer_to(Attempt& attempt) const {
    if (keys_.empty()) return;
    attempt.set(CURLOPT_SSH_PRIVATE_KEYFILE, keys_[current_].c_str());
    // A wrong password, sent again with each key, could lock the account.
    if (current_ > 0) attempt.set(CURLOPT_SSH_AUTH_TYPES, long{CURLSSH_AUTH_PUBLICKEY});
  }

  bool take_next() {
    if (current_ + 1 >= keys_.size()) return false;
    ++current_;
    return true;
  }

  // What to add to the cause of a failure, where the scp command might have worked.
  std::string advice(CURLcode code) const {
    if (!is_ssh_) return "";
    if (code == CURLE_FAILED_INIT && signs_rsa_the_old_way()) {
      return "; if known_hosts has only the server's RSA key, add its Ed25519 key, since this machine's "
             "libssh2 "
             "cannot check an RSA key of a current sshd";
    }
    if (code != CURLE_LOGIN_DENIED) return "";
    if (keys_.empty()) return "; the account has no key named ~/.ssh/id_*, and ~/.ssh/config is not read";
    std::string text = fmt::format(
        "; the account's keys were tried ({}), but none with a passphrase can be used", keys_.size());
    if (std::ranges::any_of(keys_, is_rsa) && signs_rsa_the_old_way())
      text +=
          ", and this machine's libssh2 cannot use an RSA key with a current sshd; make one with ssh-keygen "
          "-t ed25519";
    return text;
  }

 private:
  static bool is_rsa(const Path& key) {
    return contains(key.filename().native(), "rsa") ||
           try_read_file(key.native() + ".pub").value_or("").starts_with("ssh-rsa");
  }

  // Before 1.11, libssh2 signs only with SHA-1, which OpenSSH has refused since 8.8.
  static bool signs_rsa_the_old_way() {
    const char* library = curl_version_info(CURLVERSION_NOW)->libssh_version;
    const auto parts = words(library != nullptr ? library : "", "/.");
    return parts.size() > 2 && parts[0] == "libssh2" && parts[1] == "1" && parse_number<int>(parts[2]) < 11;
  }

  bool is_ssh_;
  std::vector<Path> keys_;
  size_t current_ = 0;
};

// "ftps" is written both for servers that start with TLS and for servers that switch to TLS later.
bool may_want_explicit_tls(const Attempt& attempt, CURLcode code) {
  return attempt.uri().scheme == "ftps" && (code == CURLE_SSL_CONNECT_ERROR || code == CURLE_COULDNT_CONNECT);
}

void use_explicit_tls(Attempt& attempt, const RemoteFile& remote) {
  attempt.set(CURLOPT_URL, replace_all("ftp" + remote.uri.substr(4), " ", "%20").c_str());
  attempt.set(CURLOPT_USE_SSL, long{CURLUSESSL_ALL});
}

// libcurl takes any answer below 400 for a success, and some higher answers too.
void require_http_success(const Attempt& attempt) {
  if (!attempt.is_http() || attempt.status() / 100 == 2) return;
  if (attempt.status() / 100 == 3) fail("the server answered {}, and named no other place", attempt.status());
  fail("the server answered {}", attempt.status());
}

}  // namespace

std::string absolute_uri(const std::string& uri, const JobFolder& folder) {
  if (!uri.starts_with(working_directory_uri)) return uri;
  const Path with_slash = folder.working_directory() / "";
  return file_uri(with_slash.native()) + uri.substr(working_directory_uri.size());
}

std::optional<Path> local_path(const std::string& uri) {
  const Uri parsed = Uri::parse(uri);
  if (parsed.scheme != "file" || !parsed.problem.empty()) return std::nullopt;
  return parsed.path;
}

void TransferTerms::require_allowed_size(off_t bytes) const {
  if (bytes > rules.max_bytes) fail("it is larger than {} bytes (staging.max_bytes)", rules.max_bytes);
}

void attempt_until_done(const TransferTerms& terms, RemoteFile remote,
                        const std::function<void(Attempt&)>& prepare,
                        const std::function<Next(const Attempt&, CURLcode)>& judge) {
  const StagingRules& rules = terms.rules;
  const SteadyTime deadline = steady_now() + from_seconds(rules.max_seconds);
  SshKeys keys(Uri::parse(remote.uri).scheme);
  bool explicit_tls = false;
  int failures = 0;
  int redirects = 0;
  while (true) {
    Attempt attempt(terms, remote, deadline);
    if (explicit_tls) use_explicit_tls(attempt, remote);
    keys.offer_to(attempt);
    prepare(attempt);
    const CURLcode code = attempt.perform();
    if (code == CURLE_OK && !attempt.redirect().empty()) {
      ++redirects;
      if (redirects > most_redirects) fail("more than {} redirects", most_redirects);
      follow_redirect(remote, attempt.redirect());
      continue;
    }

    const Next next = judge(attempt, code);
    if (next == Next::finish) return;
    if (next == Next::as_usual && code == CURLE_OK) return require_http_success(attempt);
    if (steady_now() >= deadline)
      fail("it took more than {} seconds (staging.max_seconds)", rules.max_seconds);
    if (next == Next::advance) failures = 0;
    if (next != Next::as_usual) continue;
    if (code == CURLE_LOGIN_DENIED && keys.take_next()) continue;
    if (may_want_explicit_tls(attempt, code) && !explicit_tls) {
      explicit_tls = true;
      continue;
    }

    if (!worth_retrying(code, attempt.status()) || failures >= rules.retries)
      fail("{}{}", attempt.cause(code), keys.advice(code));
    const int pause_milliseconds = 500 << std::min(failures, 6);
    if (terms.task.told_to_stop(pause_milliseconds)) throw TransferStopped();
    ++failures;
    explicit_tls = false;
  }
}

}  // namespace besd
