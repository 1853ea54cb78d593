#include "service/accounts/runner/attempt.h"

#include <netdb.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/client/host_trust.h"
#include "common/failure.h"

namespace besd {

namespace {

std::optional<std::string> objection_to(const StagingRules& rules, const sockaddr* address, socklen_t size) {
  std::array<char, NI_MAXHOST> numeric{};
  if (getnameinfo(address, size, numeric.data(), numeric.size(), nullptr, 0, NI_NUMERICHOST) != 0)
    return "the server has an address of an unknown kind";
  return rules.judge_address(std::string(split(numeric.data(), "%")[0]));
}

// A proxy connects in our place. A name that does not resolve here is left to the proxy's own rules.
void judge_addresses_of(const std::string& host, const StagingRules& rules) {
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, nullptr, &found) != 0) return;
  const Handle<addrinfo, freeaddrinfo> owned(found);
  for (const addrinfo* one = found; one != nullptr; one = one->ai_next) {
    if (const auto objection = objection_to(rules, one->ai_addr, one->ai_addrlen)) fail("{}", *objection);
  }
}

}  // namespace

Attempt::Attempt(const TransferTerms& terms, const RemoteFile& remote, SteadyTime deadline)
    : terms_(terms), uri_(Uri::parse(remote.uri)) {
  const StagingRules& rules = terms.rules;
  if (const auto objection = rules.judge_uri(uri_)) fail("{}", *objection);
  set(CURLOPT_URL, replace_all(remote.uri, " ", "%20").c_str());
  set(CURLOPT_PROTOCOLS_STR,
      (join(rules.schemes, ",") + (contains(rules.schemes, "ftps") ? ",ftp" : "")).c_str());
  set(CURLOPT_ERRORBUFFER, cause_.data());
  set(CURLOPT_FAILONERROR, 1L);
  const Path authorities = rules.ca_file.empty() ? host_authorities_file() : Path(rules.ca_file);
  if (!authorities.empty()) {
    set(CURLOPT_CAINFO, authorities.c_str());
    set(CURLOPT_PROXY_CAINFO, authorities.c_str());
  }

  set(CURLOPT_CONNECTTIMEOUT, 60L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1L);
  set(CURLOPT_LOW_SPEED_TIME, 300L);
  // Rounded up, since a timeout just before the deadline would be tried again.
  set(CURLOPT_TIMEOUT_MS, std::max<long>(1, (deadline - steady_now()) / 1ms + 2));
  set_callbacks();
  set_proxy();
  set_login(remote);
}

void Attempt::set_callbacks() {
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, on_progress);
  set(CURLOPT_OPENSOCKETFUNCTION, on_connect);
  set(CURLOPT_SSH_KEYFUNCTION, on_host_key);
  set(CURLOPT_WRITEFUNCTION, on_data);
  set(CURLOPT_READFUNCTION, on_read);
  for (const CURLoption data : {CURLOPT_XFERINFODATA, CURLOPT_OPENSOCKETDATA, CURLOPT_SSH_KEYDATA,
                                CURLOPT_WRITEDATA, CURLOPT_READDATA})
    set(data, this);
}

void Attempt::set_proxy() {
  const StagingRules& rules = terms_.rules;
  set(CURLOPT_PROXY, "");
  if (!rules.uses_proxy(uri_)) return;
  judge_addresses_of(uri_.host, rules);
  set(CURLOPT_PROXY, rules.proxy.c_str());
}

void Attempt::set_login(const RemoteFile& remote) {
  if (remote.credential) {
    set(CURLOPT_USERNAME, remote.credential->user.c_str());
    set(CURLOPT_PASSWORD, remote.credential->password.c_str());
  }
  if (uri_.scheme != "sftp" && uri_.scheme != "scp") return;
  const Account self = account_of(geteuid());
  if (!remote.credential && uri_.user.empty()) set(CURLOPT_USERNAME, self.name.c_str());
  const std::string& known_hosts = terms_.rules.known_hosts;
  set(CURLOPT_SSH_KNOWNHOSTS, (known_hosts.empty() ? self.home + "/.ssh/known_hosts" : known_hosts).c_str());
}

void Attempt::set_list(CURLoption option, const Strings& items) {
  curl_slist* list = nullptr;
  for (const auto& item : items) list = curl_slist_append(list, item.c_str());
  lists_.emplace_back(list);
  set(option, list);
}

CURLcode Attempt::perform() {
  const CURLcode code = curl_easy_perform(curl_.get());
  if (terms_.task.told_to_stop()) throw TransferStopped();
  if (code != CURLE_OK && !objection_.empty()) fail("{}", objection_);
  return code;
}

long Attempt::status() const {
  long status = 0;
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
  return status;
}

std::string Attempt::header(const char* name) const {
  curl_header* found = nullptr;
  if (curl_easy_header(curl_.get(), name, 0, CURLH_HEADER, -1, &found) != CURLHE_OK) return "";
  return found->value;
}

std::optional<Time> Attempt::modified() const {
  curl_off_t seconds = -1;
  curl_easy_getinfo(curl_.get(), CURLINFO_FILETIME_T, &seconds);
  if (seconds <= 0) return std::nullopt;
  return from_unix_seconds(seconds);
}

std::string Attempt::redirect() const {
  const char* location = nullptr;
  curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &location);
  return location != nullptr ? location : "";
}

std::string Attempt::cause(CURLcode code) const {
  return cause_[0] != '\0' ? cause_.data() : curl_easy_strerror(code);
}

// 202 only promises the file, as a tape archive does, and 204 says that there is no content.
bool Attempt::carries_file() const {
  const long code = status();
  return code == 200 || code == 203 || code == 206;
}

int Attempt::on_progress(void* self, curl_off_t /*total*/, curl_off_t /*down*/, curl_off_t /*total_up*/,
                         curl_off_t /*up*/) {
  return static_cast<Attempt*>(self)->terms_.task.told_to_stop() ? 1 : 0;
}

// Every connection passes here with its resolved address, FTP's data connections too.
curl_socket_t Attempt::on_connect(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
  auto& attempt = *static_cast<Attempt*>(self);
  const StagingRules& rules = attempt.terms_.rules;
  // The site chose the proxy, so the proxy's address is not judged.
  const auto objection =
      rules.uses_proxy(attempt.uri_) ? std::nullopt : objection_to(rules, &address->addr, address->addrlen);
  if (!objection) return socket(address->family, address->socktype, address->protocol);
  attempt.objection_ = *objection;
  return CURL_SOCKET_BAD;
}

int Attempt::on_host_key(CURL* /*curl*/, const curl_khkey* /*known*/, const curl_khkey* /*found*/,
                         curl_khmatch match, void* self) {
  auto& attempt = *static_cast<Attempt*>(self);
  if (match == CURLKHMATCH_OK ||
      (match == CURLKHMATCH_MISSING && attempt.terms_.rules.accept_unknown_ssh_hosts))
    return CURLKHSTAT_FINE;
  attempt.objection_ = match == CURLKHMATCH_MISSING
                           ? "the server's SSH key is not in known_hosts (staging.known_hosts)"
                           : "the server's SSH key differs from the one in known_hosts";
  return CURLKHSTAT_REJECT;
}

size_t Attempt::on_data(char* data, size_t /*unit*/, size_t size, void* self) {
  auto& attempt = *static_cast<Attempt*>(self);
  if (!attempt.sink_ || (attempt.is_http() && !attempt.carries_file())) return size;
  try {
    return attempt.sink_({data, size}) ? size : 0;
  } catch (const std::exception& error) {
    attempt.objection_ = error.what();
    return 0;
  }
}

size_t Attempt::on_read(char* data, size_t /*unit*/, size_t size, void* self) {
  const ssize_t count = read(static_cast<Attempt*>(self)->source_, data, size);
  return count < 0 ? CURL_READFUNC_ABORT : count;
}

}  // namespace besd
