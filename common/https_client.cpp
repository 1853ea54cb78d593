#include "common/https_client.h"

#include <array>

#include <curl/curl.h>
#include <openssl/ssl.h>
#include <unistd.h>

#include "common/accounts.h"
#include "common/failure.h"
#include "common/handle.h"
#include "common/munge_credential.h"
#include "common/process.h"
#include "common/uri.h"

namespace besd {

// One request, as libcurl's callbacks see it.
struct HttpsClient::Call {
  HttpsClient& client;
  CURL* curl;
  const HttpStreams& streams;
  HttpAnswer answer;
  std::exception_ptr failure;
  bool has_begun_body = false;
  // libcurl does not copy its list of headers, so this one can be filled in once the connection is known.
  std::string authorization;
  curl_slist authorization_header{};

  void authorize_as(std::string value) {
    authorization = "Authorization: " + std::move(value);
    authorization_header.data = authorization.data();
  }

  // A MUNGE credential names the server's certificate, and is good for one connection.
  void look_at_connection() {
    long new_connections = 0;
    curl_tlssessioninfo* session = nullptr;
    curl_easy_getinfo(curl, CURLINFO_NUM_CONNECTS, &new_connections);
    curl_easy_getinfo(curl, CURLINFO_TLS_SSL_PTR, &session);
    if (session->backend != CURLSSLBACKEND_OPENSSL) fail("this libcurl was not built with OpenSSL");
    const auto* tls = static_cast<const SSL*>(session->internals);
    // A resumed session has no chain.
    if (const STACK_OF(X509)* chain = SSL_get0_verified_chain(tls); chain != nullptr && !client.authority_)
      client.authority_ = share_certificate(sk_X509_value(chain, sk_X509_num(chain) - 1));

    if (client.munge_socket_.empty()) return;
    const bool is_known = std::exchange(client.is_known_by_munge_, false) && new_connections == 0;
    if (is_known) return authorize_as(fmt::format("MUNGE {}", munge_as_before));
    authorize_as("MUNGE " + make_munge_credential(client.munge_socket_, SSL_get0_peer_certificate(tls)));
  }

  void read_head() {
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &answer.status);
    curl_header* tag = nullptr;
    if (curl_easy_header(curl, "ETag", 0, CURLH_HEADER, -1, &tag) == CURLHE_OK)
      answer.entity_tag = tag->value;
  }

  static size_t on_data(char* data, size_t /*unit*/, size_t size, void* self) {
    auto& call = *static_cast<Call*>(self);
    if (call.answer.status == 0) call.read_head();
    try {
      if (call.streams.receive && call.answer.status / 100 == 2) {
        call.streams.receive(call.answer, {data, size});
      } else {
        call.answer.body.append(data, size);
      }
      return size;
    } catch (const std::exception&) {
      call.failure = std::current_exception();
      return 0;
    }
  }

  static size_t on_read(char* buffer, size_t /*unit*/, size_t room, void* self) {
    auto& call = *static_cast<Call*>(self);
    call.has_begun_body = true;
    try {
      return call.streams.send(buffer, room);
    } catch (const std::exception&) {
      call.failure = std::current_exception();
      return CURL_READFUNC_ABORT;
    }
  }

  static int on_request(void* self, char* /*peer*/, char* /*own*/, int /*peer_port*/, int /*own_port*/) {
    auto& call = *static_cast<Call*>(self);
    // If a kept connection breaks, libcurl repeats the request, and would go on with the body from where it
    // was.
    if (call.has_begun_body) return CURL_PREREQFUNC_ABORT;
    try {
      call.look_at_connection();
      return CURL_PREREQFUNC_OK;
    } catch (const std::exception&) {
      call.failure = std::current_exception();
      return CURL_PREREQFUNC_ABORT;
    }
  }
};

ClientSettings ClientSettings::read(const SettingsTable& file) {
  ClientSettings settings{.endpoint = file.required("endpoint")};
  if (!settings.endpoint.starts_with("https://")) file.refuse("endpoint", "must start with https://");
  file.get("ca", settings.ca);
  file.get("ca_pem", settings.ca_pem);
  if (file.has("ca") && file.has("ca_pem")) file.refuse("ca_pem", "and ca cannot both be given");
  file.get("token", settings.token);
  file.get("munge_socket", settings.munge_socket);
  file.get("cert", settings.cert);
  settings.key = settings.cert;
  file.get("key", settings.key);
  file.get("user", settings.user);
  file.get("password", settings.password);
  return settings;
}

ClientSettings::Proof ClientSettings::proof() const {
  if (!token.empty()) return Proof::token;
  if (!munge_socket.empty()) return Proof::munge;
  if (!cert.empty()) return Proof::certificate;
  return user.empty() ? Proof::none : Proof::password;
}

std::string ClientSettings::origin() const { return Uri::parse(endpoint).origin; }

Path default_state_folder() {
  if (const auto state = unless_empty(environment_value("XDG_STATE_HOME"))) return Path(*state) / "besd";
  return Path(unless_empty(environment_value("HOME")).value_or(account_of(geteuid()).home)) /
         ".local/state/besd";
}

HttpsClient::HttpsClient(const ClientSettings& settings, long timeout_seconds)
    : curl_(curl_easy_init(), curl_easy_cleanup), timeout_seconds_(timeout_seconds) {
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_PROXY, "");
  curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
  curl_easy_setopt(curl, CURLOPT_HTTP_VERSION, CURL_HTTP_VERSION_1_1);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, std::min(20L, timeout_seconds));
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 1L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, timeout_seconds);
  curl_easy_setopt(curl, CURLOPT_MAXAGE_CONN, 86400L);
  curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, Call::on_data);
  curl_easy_setopt(curl, CURLOPT_READFUNCTION, Call::on_read);
  curl_easy_setopt(curl, CURLOPT_PREREQFUNCTION, Call::on_request);
  if (!settings.ca_pem.empty()) {
    curl_blob authority{const_cast<char*>(settings.ca_pem.data()), settings.ca_pem.size(), CURL_BLOB_COPY};
    curl_easy_setopt(curl, CURLOPT_CAINFO_BLOB, &authority);
    curl_easy_setopt(curl, CURLOPT_CAINFO, nullptr);
    curl_easy_setopt(curl, CURLOPT_CAPATH, nullptr);
  } else if (!settings.ca.empty()) {
    const bool folder = std::filesystem::is_directory(settings.ca);
    curl_easy_setopt(curl, CURLOPT_CAINFO, folder ? nullptr : settings.ca.c_str());
    curl_easy_setopt(curl, CURLOPT_CAPATH, folder ? settings.ca.c_str() : nullptr);
  }
  const ClientSettings::Proof proof = settings.proof();
  if (proof == ClientSettings::Proof::token) {
    // It was most likely pasted, or read from a file.
    token_ = trim(settings.token);
    if (words(token_).size() != 1 || printable(token_) != token_)
      fail("the token is not one word of plain text");
  } else if (proof == ClientSettings::Proof::munge) {
    munge_socket_ = settings.munge_socket;
  } else if (proof == ClientSettings::Proof::certificate) {
    curl_easy_setopt(curl, CURLOPT_SSLCERT, settings.cert.c_str());
    curl_easy_setopt(curl, CURLOPT_SSLKEY, settings.key.c_str());
  } else if (proof == ClientSettings::Proof::password) {
    curl_easy_setopt(curl, CURLOPT_USERNAME, settings.user.c_str());
    curl_easy_setopt(curl, CURLOPT_PASSWORD, settings.password.c_str());
  }
}

HttpAnswer HttpsClient::send(const char* method, const std::string& url, const Strings& headers,
                             std::string_view body) {
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, timeout_seconds_);
  curl_easy_setopt(curl, CURLOPT_UPLOAD, 0L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, method);
  curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  curl_easy_setopt(curl, CURLOPT_POSTFIELDS, body.empty() ? "" : body.data());
  return perform(url, headers, {});
}

HttpAnswer HttpsClient::stream(const std::string& url, const Strings& headers, const HttpStreams& streams) {
  constexpr long buffer_size = 512 << 10;
  CURL* curl = curl_.get();
  curl_easy_setopt(curl, CURLOPT_TIMEOUT, 0L);
  curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, nullptr);
  curl_easy_setopt(curl, CURLOPT_HTTPGET, 1L);
  curl_easy_setopt(curl, CURLOPT_UPLOAD, streams.send ? 1L : 0L);
  curl_easy_setopt(curl, CURLOPT_INFILESIZE_LARGE, static_cast<curl_off_t>(streams.size_to_send));
  curl_easy_setopt(curl, CURLOPT_BUFFERSIZE, buffer_size);
  curl_easy_setopt(curl, CURLOPT_UPLOAD_BUFFERSIZE, buffer_size);
  return perform(url, headers, streams);
}

HttpAnswer HttpsClient::perform(const std::string& url, const Strings& headers, const HttpStreams& streams) {
  CURL* curl = curl_.get();
  const Handle<curl_slist, curl_slist_free_all> list(curl_slist_append(nullptr, "Expect:"));
  for (const auto& header : headers) curl_slist_append(list.get(), header.c_str());
  Call call{*this, curl, streams};
  call.authorization_header.next = list.get();
  const bool has_own_header = !token_.empty() || !munge_socket_.empty();
  call.authorize_as(token_.empty() ? "" : "Bearer " + token_);
  std::array<char, CURL_ERROR_SIZE> cause{};
  curl_easy_setopt(curl, CURLOPT_URL, url.c_str());
  curl_easy_setopt(curl, CURLOPT_HTTPHEADER, has_own_header ? &call.authorization_header : list.get());
  curl_easy_setopt(curl, CURLOPT_WRITEDATA, &call);
  curl_easy_setopt(curl, CURLOPT_READDATA, &call);
  curl_easy_setopt(curl, CURLOPT_PREREQDATA, &call);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause.data());
  const CURLcode code = curl_easy_perform(curl);
  curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, nullptr);
  if (call.failure) std::rethrow_exception(call.failure);
  if (code == CURLE_PEER_FAILED_VERIFICATION || code == CURLE_SSL_CERTPROBLEM ||
      code == CURLE_SSL_CACERT_BADFILE) {
    fail("cannot set up TLS with {}: {}; check ca, cert and key in the settings", url, cause.data());
  }
  if (code == CURLE_ABORTED_BY_CALLBACK)
    throw Unreachable(fmt::format("no answer from {}: the connection broke", url));
  if (code != CURLE_OK) throw Unreachable(fmt::format("no answer from {}: {}", url, cause.data()));
  call.read_head();
  is_known_by_munge_ = call.answer.status < 400;
  curl_off_t retry_after = 0;
  curl_easy_getinfo(curl, CURLINFO_RETRY_AFTER, &retry_after);
  call.answer.may_pass = retry_after > 0;
  return std::move(call.answer);
}

}  // namespace besd
