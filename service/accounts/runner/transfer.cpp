#include "service/accounts/runner/transfer.h"

#include <functional>

#include <curl/curl.h>
#include <netdb.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/handle.h"

namespace besd {

namespace {

constexpr int most_redirects = 10;

// One request. The callbacks leave in `objection` why they ended it.
class Attempt {
 public:
  Attempt(const StagingRules& rules, const TaskFiles& task, const RemoteFile& remote, SteadyTime deadline)
      : rules_(rules), task_(task) {
    if (const auto objection = rules.judge_uri(Uri::parse(remote.uri))) fail("{}", *objection);
    set(CURLOPT_URL, replace_all(remote.uri, " ", "%20").c_str());
    set(CURLOPT_PROTOCOLS_STR,
        (join(rules.schemes, ",") + (contains(rules.schemes, "ftps") ? ",ftp" : "")).c_str());
    set(CURLOPT_PROXY, "");
    set(CURLOPT_ERRORBUFFER, cause_.data());
    set(CURLOPT_FAILONERROR, 1L);

    set(CURLOPT_CONNECTTIMEOUT, 60L);
    set(CURLOPT_LOW_SPEED_LIMIT, 1L);
    set(CURLOPT_LOW_SPEED_TIME, 300L);
    set(CURLOPT_TIMEOUT_MS, std::max<long>(1, (deadline - steady_now()) / 1ms));
    set(CURLOPT_NOPROGRESS, 0L);
    set(CURLOPT_XFERINFOFUNCTION, on_progress);
    set(CURLOPT_OPENSOCKETFUNCTION, on_connect);
    set(CURLOPT_SSH_KEYFUNCTION, on_host_key);
    set(CURLOPT_WRITEFUNCTION, on_data);
    set(CURLOPT_READFUNCTION, on_read);
    for (const CURLoption data : {CURLOPT_XFERINFODATA, CURLOPT_OPENSOCKETDATA, CURLOPT_SSH_KEYDATA,
                                  CURLOPT_WRITEDATA, CURLOPT_READDATA})
      set(data, this);
    const std::string keys = account_of(geteuid()).home + "/.ssh/";
    set(CURLOPT_SSH_KNOWNHOSTS,
        (rules.known_hosts.empty() ? keys + "known_hosts" : rules.known_hosts).c_str());
    for (const char* key : {"id_rsa", "id_ecdsa", "id_ed25519"}) {
      if (access((keys + key).c_str(), R_OK) == 0) set(CURLOPT_SSH_PRIVATE_KEYFILE, (keys + key).c_str());
    }
    if (!rules.ca_file.empty()) set(CURLOPT_CAINFO, rules.ca_file.c_str());
    if (remote.credential) {
      set(CURLOPT_USERNAME, remote.credential->user.c_str());
      set(CURLOPT_PASSWORD, remote.credential->password.c_str());
    }
  }

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }
  void write_to(int file) { target_ = file; }
  void read_from(int file) { source_ = file; }

  CURLcode perform() {
    const CURLcode code = curl_easy_perform(curl_.get());
    if (task_.told_to_stop()) throw TransferStopped();
    if (code != CURLE_OK && !objection_.empty()) fail("{}", objection_);
    return code;
  }

  long status() const {
    long status = 0;
    curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &status);
    return status;
  }

  std::string redirect() const {
    const char* location = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_REDIRECT_URL, &location);
    return location != nullptr ? location : "";
  }

  std::string cause(CURLcode code) const {
    return cause_[0] != '\0' ? cause_.data() : curl_easy_strerror(code);
  }

  // An HTTP answer of the 300s, whose body is not the file and which has stored nothing.
  bool sent_elsewhere() const {
    const char* scheme = nullptr;
    curl_easy_getinfo(curl_.get(), CURLINFO_SCHEME, &scheme);
    return scheme != nullptr && lower(scheme).starts_with("http") && status() / 100 == 3;
  }

 private:
  static int on_progress(void* self, curl_off_t /*total*/, curl_off_t /*down*/, curl_off_t /*total_up*/,
                         curl_off_t /*up*/) {
    return static_cast<Attempt*>(self)->task_.told_to_stop() ? 1 : 0;
  }

  // Every connection passes here with its resolved address, FTP's data connections too.
  static curl_socket_t on_connect(void* self, curlsocktype /*purpose*/, curl_sockaddr* address) {
    auto& attempt = *static_cast<Attempt*>(self);
    std::array<char, NI_MAXHOST> numeric{};
    if (getnameinfo(&address->addr, address->addrlen, numeric.data(), numeric.size(), nullptr, 0,
                    NI_NUMERICHOST) != 0)
      return CURL_SOCKET_BAD;
    if (const auto objection = attempt.rules_.judge_address(std::string(split(numeric.data(), "%")[0]))) {
      attempt.objection_ = *objection;
      return CURL_SOCKET_BAD;
    }
    return socket(address->family, address->socktype, address->protocol);
  }

  static int on_host_key(CURL* /*curl*/, const curl_khkey* /*known*/, const curl_khkey* /*found*/,
                         curl_khmatch match, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    if (match == CURLKHMATCH_OK || (match == CURLKHMATCH_MISSING && attempt.rules_.accept_unknown_ssh_hosts))
      return CURLKHSTAT_FINE;
    attempt.objection_ = match == CURLKHMATCH_MISSING
                             ? "the server's SSH key is not in known_hosts (staging.known_hosts)"
                             : "the server's SSH key differs from the one in known_hosts";
    return CURLKHSTAT_REJECT;
  }

  static size_t on_data(char* data, size_t /*unit*/, size_t size, void* self) {
    auto& attempt = *static_cast<Attempt*>(self);
    if (attempt.target_ < 0 || attempt.sent_elsewhere()) return size;
    try {
      if (lseek(attempt.target_, 0, SEEK_END) + static_cast<off_t>(size) > attempt.rules_.max_bytes) {
        fail("it is larger than {} bytes (staging.max_bytes)", attempt.rules_.max_bytes);
      }
      write_all(attempt.target_, {data, size});
      return size;
    } catch (const std::exception& error) {
      attempt.objection_ = error.what();
      return 0;
    }
  }

  static size_t on_read(char* data, size_t /*unit*/, size_t size, void* self) {
    const ssize_t count = read(static_cast<Attempt*>(self)->source_, data, size);
    return count < 0 ? CURL_READFUNC_ABORT : count;
  }

  const StagingRules& rules_;
  const TaskFiles& task_;
  std::array<char, CURL_ERROR_SIZE> cause_{};
  Handle<CURL, curl_easy_cleanup> curl_{curl_easy_init()};
  std::string objection_;
  int target_ = -1;
  int source_ = -1;
};

bool worth_retrying(CURLcode code, long status) {
  if (code == CURLE_HTTP_RETURNED_ERROR) return status >= 500 || status == 408 || status == 429;
  constexpr std::array passing{CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT, CURLE_PARTIAL_FILE,
                               CURLE_OPERATION_TIMEDOUT,   CURLE_GOT_NOTHING,     CURLE_SEND_ERROR,
                               CURLE_RECV_ERROR,           CURLE_HTTP2_STREAM};
  return std::ranges::count(passing, code) > 0;
}

// Redirects are followed here, so that each hop is judged, and a password goes only to the server that it is
// for.
void follow_redirect(RemoteFile& remote, const std::string& location) {
  const Uri next = Uri::parse(location);
  if (next.scheme != "http" && next.scheme != "https" && next.scheme != "ftp" && next.scheme != "ftps")
    fail("the server redirects to the scheme {}", in_quotes(next.scheme));
  if (next.origin != Uri::parse(remote.uri).origin) remote.credential.reset();
  remote.uri = next.without_password;
}

// What the caller makes of one attempt's outcome.
enum class Next { as_usual, finish, repeat_now };
using Judge = std::function<Next(CURLcode, long status)>;

void move_file(const StagingRules& rules, const TaskFiles& task, RemoteFile remote,
               const std::function<void(Attempt&)>& prepare, const Judge& judge) {
  const SteadyTime deadline = steady_now() + from_seconds(rules.max_seconds);
  bool explicit_tls = false;
  for (int failures = 0, redirects = 0;;) {
    Attempt attempt(rules, task, remote, deadline);
    if (explicit_tls) {
      attempt.set(CURLOPT_URL, replace_all("ftp" + remote.uri.substr(4), " ", "%20").c_str());
      attempt.set(CURLOPT_USE_SSL, long{CURLUSESSL_ALL});
    }
    prepare(attempt);
    const CURLcode code = attempt.perform();
    if (code == CURLE_OK && !attempt.redirect().empty()) {
      ++redirects;
      if (redirects > most_redirects) fail("more than {} redirects", most_redirects);
      follow_redirect(remote, attempt.redirect());
      continue;
    }
    if (code == CURLE_OK && attempt.sent_elsewhere())
      fail("the server answered {}, and named no other place", attempt.status());
    const Next next = judge(code, attempt.status());
    if (next == Next::repeat_now) continue;
    if (next == Next::finish || code == CURLE_OK) return;
    // "ftps" is written both for servers that start with TLS and for those that turn to it.
    const bool no_implicit_tls = code == CURLE_SSL_CONNECT_ERROR || code == CURLE_COULDNT_CONNECT;
    if (no_implicit_tls && Uri::parse(remote.uri).scheme == "ftps" && !explicit_tls) {
      explicit_tls = true;
      continue;
    }
    if (steady_now() >= deadline)
      fail("it took more than {} seconds (staging.max_seconds)", rules.max_seconds);
    if (!worth_retrying(code, attempt.status()) || failures >= rules.retries) fail("{}", attempt.cause(code));
    const int pause_milliseconds = 500 << std::min(failures, 6);
    if (task.told_to_stop(pause_milliseconds)) throw TransferStopped();
    ++failures;
    explicit_tls = false;
  }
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

void FileMover::download(const RemoteFile& remote, int file) const {
  curl_off_t held = 0;
  const auto prepare = [&](Attempt& attempt) {
    // scp would ignore the offset and send the whole file again.
    if (Uri::parse(remote.uri).scheme == "scp") checked(ftruncate(file, 0), "cannot write");
    held = lseek(file, 0, SEEK_END);
    attempt.set(CURLOPT_RESUME_FROM_LARGE, held);
    attempt.write_to(file);
  };
  move_file(rules_, task_, remote, prepare, [&](CURLcode code, long status) {
    const bool cannot_resume = code == CURLE_RANGE_ERROR || code == CURLE_BAD_DOWNLOAD_RESUME ||
                               code == CURLE_FTP_COULDNT_USE_REST || status == 416;
    if (held == 0 || !cannot_resume) return Next::as_usual;
    checked(ftruncate(file, 0), "cannot write");
    return Next::repeat_now;
  });
}

void FileMover::upload(int file, const RemoteFile& remote, Creation creation) const {
  const curl_off_t size = lseek(file, 0, SEEK_END);
  if (size > rules_.max_bytes) fail("it is larger than {} bytes (staging.max_bytes)", rules_.max_bytes);
  if (creation == Creation::keep) {
    const auto only_ask = [](Attempt& attempt) { attempt.set(CURLOPT_NOBODY, 1L); };
    move_file(rules_, task_, remote, only_ask, [](CURLcode code, long status) {
      if (code == CURLE_OK) fail("the target exists, and CreationFlag is dontOverwrite");
      const bool missing = status == 404 || code == CURLE_REMOTE_FILE_NOT_FOUND ||
                           code == CURLE_FILE_COULDNT_READ_FILE || code == CURLE_FTP_COULDNT_RETR_FILE;
      return missing ? Next::finish : Next::as_usual;
    });
  }
  const bool to_local_file = Uri::parse(remote.uri).scheme == "file";
  bool appended = false;
  const auto prepare = [&](Attempt& attempt) {
    if (appended) fail("the transfer broke off, and repeating an append could double the data");
    lseek(file, 0, SEEK_SET);
    attempt.read_from(file);
    attempt.set(CURLOPT_UPLOAD, 1L);
    attempt.set(CURLOPT_INFILESIZE_LARGE, size);
    attempt.set(CURLOPT_APPEND, creation == Creation::append && !to_local_file ? 1L : 0L);
  };
  move_file(rules_, task_, remote, prepare, [&](CURLcode /*code*/, long /*status*/) {
    appended = creation == Creation::append && lseek(file, 0, SEEK_CUR) > 0;
    return Next::as_usual;
  });
}

}  // namespace besd
