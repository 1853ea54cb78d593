// One request of a transfer, made with libcurl within the site's rules.
#pragma once

#include <functional>

#include <curl/curl.h>

#include "common/handle.h"
#include "service/accounts/runner/transfer.h"

namespace besd {

class Attempt {
 public:
  Attempt(const TransferTerms& terms, const RemoteFile& remote, SteadyTime deadline);

  template <class Value>
  void set(CURLoption option, Value value) {
    curl_easy_setopt(curl_.get(), option, value);
  }
  // For an option that takes a list, such as headers or commands.
  void set_list(CURLoption option, const Strings& items);
  // The sink gets only the file's own bytes, never an error page. The sink returns false to end the attempt.
  // If the sink throws, so does perform().
  void write_to(std::function<bool(std::string_view)> sink) { sink_ = std::move(sink); }
  void read_from(int file) { source_ = file; }

  CURLcode perform();

  const Uri& uri() const { return uri_; }
  bool is_http() const { return uri_.scheme.starts_with("http"); }
  long status() const;
  // Empty if the answer has no such header.
  std::string header(const char* name) const;
  std::optional<Time> modified() const;
  std::string redirect() const;
  std::string cause(CURLcode code) const;
  // Whether an HTTP answer's body is the file, or a part of the file.
  bool carries_file() const;

 private:
  void set_callbacks();
  void set_proxy();
  void set_login(const RemoteFile& remote);

  static int on_progress(void* self, curl_off_t total, curl_off_t down, curl_off_t total_up, curl_off_t up);
  static curl_socket_t on_connect(void* self, curlsocktype purpose, curl_sockaddr* address);
  static int on_host_key(CURL* curl, const curl_khkey* known, const curl_khkey* found, curl_khmatch match,
                         void* self);
  static size_t on_data(char* data, size_t unit, size_t size, void* self);
  static size_t on_read(char* data, size_t unit, size_t size, void* self);

  const TransferTerms& terms_;
  const Uri uri_;
  std::array<char, CURL_ERROR_SIZE> cause_{};
  std::vector<Handle<curl_slist, curl_slist_free_all>> lists_;
  Handle<CURL, curl_easy_cleanup> curl_{curl_easy_init()};
  std::string objection_;  // Why a callback ended the request.
  std::function<bool(std::string_view)> sink_;
  int source_ = -1;
};

// What the caller makes of one attempt's outcome.
enum class Next {
  as_usual,  // A success ends the transfer, and a failure that may pass is retried.
  finish,
  repeat,   // At once, in another way.
  advance,  // At once, and the failures so far are forgiven.
};

// transfer.cpp: makes attempts until one succeeds, through redirects, retries and each of the account's SSH
// keys.
void attempt_until_done(const TransferTerms& terms, RemoteFile remote,
                        const std::function<void(Attempt&)>& prepare,
                        const std::function<Next(const Attempt&, CURLcode)>& judge);

}  // namespace besd
