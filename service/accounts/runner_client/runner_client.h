// besd's way of doing something as a job's account: through bes-launcher, or directly if besd serves only its
// own account.
#pragma once

#include "common/text.h"
#include "service/accounts/runner_client/channel.h"
#include "service/model/activity/activity.h"

namespace besd {

// The runner or the launcher said no, so trying again will not help. Any other error may pass.
struct RunnerRefused : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The request was never sent, so nothing was done.
struct RunnerUnreachable : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// The client keeps no state, so any thread may call it.
class RunnerClient {
 public:
  // An empty socket means no launcher.
  explicit RunnerClient(Path launcher_socket);

  Json call(const std::string& account, const Json& request, const std::vector<int>& descriptors = {},
            Duration deadline = 60s, const std::stop_token& give_up = {}) const {
    return call_for_files(account, request, descriptors, deadline, give_up).body;
  }
  // Like call(), for an answer that brings open files.
  Message call_for_files(const std::string& account, const Json& request, const std::vector<int>& descriptors,
                         Duration deadline, const std::stop_token& give_up) const;

  // Without a launcher, only as besd's own account.
  bool may_act_as(const std::string& account) const;
  // Why the launcher will not act as the account. Nothing if the launcher agrees. Throws if the launcher does
  // not answer.
  std::optional<std::string> objection_to(const std::string& account) const;

 private:
  Descriptor connect_to_launcher(const std::string& account) const;

  Path launcher_socket_;
  Path program_;
};

// A request for an operation on one job. The operations are in service/accounts/runner/main.cpp.
Json job_request(std::string_view operation, const Job& job);

}  // namespace besd
