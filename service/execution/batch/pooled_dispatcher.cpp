#include "service/execution/batch/pooled_dispatcher.h"

#include "common/accounts.h"
#include "common/failure.h"
#include "common/log.h"

namespace besd {

namespace {

using Results = Dispatcher::Results;

// For all the commands of one call to bes-runner. Each command has its own deadline as well.
constexpr Duration call_deadline = 180s;
// A call starts no more commands after this long, so that turns come round however slow the scheduler is.
constexpr Duration length_of_turn = 500ms;

Results run_as_service(const std::vector<AccountCommand>& commands) {
  Results results;
  for (const AccountCommand& one : commands) {
    try {
      results.push_back(run_command(one.command));
    } catch (const std::exception& error) {
      const int status = is_transient(error) ? command_not_reached : command_not_started;
      results.push_back({.status = status, .errors = error.what()});
    }
    if (results.back().status != 0) break;
  }
  return results;
}

Json setup_request(const Job& job, const SubmitSetup& setup, const CredentialFiles* secrets) {
  Json request = job_request("submit", job);
  request["script_folder"] = setup.script_folder;
  request["script_link"] = setup.script_link;
  request["files"] = setup.files;
  request["directory"] = setup.directory;
  if (setup.umask) request["umask"] = *setup.umask;
  if (!setup.variables) return request;
  request["added_variables"] = *setup.variables;
  request["is_from_caller"] = setup.is_from_caller;
  if (secrets != nullptr) secrets->add_variables(array_tag_in(job.tag), request);
  return request;
}

// One driver's commands share an environment, so the first stands for all.
Json commands_request(const std::vector<AccountCommand>& commands, const CredentialFiles* secrets) {
  Json request{{"operation", "commands"},
               {"environment", Json::object()},
               {"turn_milliseconds", length_of_turn.count()}};
  for (const auto& variable : commands.at(0).command.environment) {
    const size_t equals = variable.find('=');
    request["environment"][variable.substr(0, equals)] = variable.substr(equals + 1);
  }
  for (const auto& [command, job, setup] : commands) {
    Json item = job ? setup_request(*job, setup, secrets) : Json::object();
    item["arguments"] = command.arguments;
    item["input"] = command.input;
    item["signs_of_waiting"] = command.signs_of_waiting;
    item["milliseconds"] = command.deadline.count();
    request["commands"].push_back(std::move(item));
  }
  return request;
}

FolderReport folder_report(const Json& found) {
  if (found.at("away").get<bool>()) return {FolderReport::away};
  if (found.at("unreadable").get<bool>()) return {FolderReport::unreadable};
  if (found.at("missing").get<bool>()) return {FolderReport::missing};
  if (!found.at("claimed").get<bool>()) return {FolderReport::unclaimed};
  return {FolderReport::claimed, found.at("text").get<std::string>(), found.value("messages", ""),
          found.value("is_late", false)};
}

}  // namespace

std::vector<FolderReport> inspect_as_account(const RunnerClient& runner, const std::string& account,
                                             const std::vector<FolderCheck>& checks) {
  static ProblemLog problems;
  const std::string subject = "reading results as " + account;
  Json request{{"operation", "batch-notes"}};
  for (const FolderCheck& check : checks) {
    request["folders"].push_back(check.folder);
    request["closing_notes"].push_back(check.closing_note);
    request["attempts"].push_back(check.attempt);
    Json& result = request["results"].emplace_back();
    if (const auto& listed = check.result)
      result = {{"copy", listed->copy_id}, {"note", listed->note}, {"at", to_milliseconds(listed->at)}};
  }
  try {
    const Json answer = runner.call(account, request);
    std::vector<FolderReport> reports;
    for (const Json& found : answer.at("notes")) reports.push_back(folder_report(found));
    if (reports.size() != checks.size()) fail("bes-runner did not answer for every job");
    problems.worked(subject);
    return reports;
  } catch (const RunnerRefused&) {
    return {checks.size(), FolderReport{FolderReport::unreadable}};
  } catch (const std::exception& error) {
    problems.failed(subject, error.what());
    return {checks.size(), FolderReport{FolderReport::away}};
  }
}

Results run_as_account(const RunnerClient& runner, const std::string& account,
                       const std::vector<AccountCommand>& commands, const CredentialFiles* secrets) {
  try {
    const Json answer = runner.call(account, commands_request(commands, secrets), {}, call_deadline);
    Results results;
    for (const Json& result : answer.at("results")) {
      results.push_back({result.at("status").get<int>(), result.at("output").get<std::string>(),
                         clean_text(trim(result.at("errors").get<std::string>()))});
    }
    if (results.empty() || results.size() > commands.size()) fail("bes-runner's answer is malformed");
    return results;
  } catch (const RunnerRefused& refused) {
    return {commands.size(), CommandResult{.status = command_not_started, .errors = refused.what()}};
  } catch (const RunnerUnreachable& error) {
    return {CommandResult{.status = command_not_reached, .errors = error.what()}};
  } catch (const std::exception& error) {
    // Any of the commands may have run.
    return {commands.size(), CommandResult{.errors = error.what()}};
  }
}

PooledDispatcher::PooledDispatcher(const RunnerClient& runner, const CredentialFiles& secrets,
                                   std::function<void()> wake)
    : runner_(runner), secrets_(secrets), wake_(std::move(wake)) {}

template <class Result>
void PooledDispatcher::post(WorkerPool& pool, std::function<Result()> work,
                            std::function<void(Result)> done) {
  pool.post([this, work = std::move(work), done = std::move(done)] {
    if (stopping_.stop_requested()) return;
    auto call_back = [done, result = work()]() mutable { done(std::move(result)); };
    {
      const std::lock_guard lock(mutex_);
      finished_.emplace_back(std::move(call_back));
    }
    wake_();
  });
}

void PooledDispatcher::run(Purpose purpose, const std::string& account, std::vector<AccountCommand> commands,
                           std::function<void(Results)> done) {
  auto work = [this, account, commands = std::move(commands)] {
    if (account.empty()) return run_as_service(commands);
    return run_as_account(runner_, account, commands, &secrets_);
  };
  post<Results>(pool_for(purpose), std::move(work), std::move(done));
}

void PooledDispatcher::inspect(const std::string& account, std::vector<FolderCheck> checks,
                               std::function<void(std::vector<FolderReport>)> done) {
  auto work = [this, account, checks = std::move(checks)] {
    return inspect_as_account(runner_, account, checks);
  };
  post<std::vector<FolderReport>>(folders_, std::move(work), std::move(done));
}

void PooledDispatcher::watch(const std::string& account, const std::string& folder, Duration longest,
                             std::function<void(bool)> done) {
  auto work = [this, account, folder, longest] {
    const Json request{{"operation", "await-end"}, {"folder", folder}, {"milliseconds", longest.count()}};
    try {
      return runner_.call(account, request, {}, longest + 5s, stopping_.get_token())
          .value("has_ended", false);
    } catch (const std::runtime_error&) {
      return false;  // The next poll finds the end anyway, and names any trouble.
    }
  };
  post<bool>(watches_, std::move(work), std::move(done));
}

bool PooledDispatcher::belongs_to(const ListedJob& job, const std::string& account) const {
  if (job.account == account) return true;
  const auto entry = find_account(account);
  return entry && std::to_string(entry->uid) == job.uid;
}

void PooledDispatcher::deliver() {
  std::vector<std::function<void()>> finished;
  {
    const std::lock_guard lock(mutex_);
    finished.swap(finished_);
  }
  // A callback that throws must not cost the other callbacks their answers.
  for (const auto& call_back : finished) {
    try {
      call_back();
    } catch (const std::exception& error) {
      log_error("following batch jobs: {}", error.what());
    }
  }
}

void PooledDispatcher::stop() {
  stopping_.request_stop();
  for (WorkerPool* pool : {&polls_, &lookups_, &cancels_, &submits_, &folders_, &watches_}) pool->stop();
}

WorkerPool& PooledDispatcher::pool_for(Purpose purpose) {
  if (purpose == Purpose::poll) return polls_;
  if (purpose == Purpose::lookup) return lookups_;
  if (purpose == Purpose::cancel) return cancels_;
  return submits_;
}

}  // namespace besd
