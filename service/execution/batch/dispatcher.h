// How the tracker has things done without waiting for them. Each call returns at once, and calls back
// exactly once, later, on the tracker's thread.
#pragma once

#include "service/accounts/runner_client/channel.h"
#include "service/execution/batch/driver.h"

namespace besd {

// Each kind of work has its own threads, and so never waits behind another kind. A lookup is a question that
// polls must not wait for, such as a question that is asked as a user.
enum class Purpose { poll, lookup, cancel, submit };

struct AccountCommand {
  Command command;
  std::shared_ptr<const Job> job;  // If set, the job's folder is made first, and `setup` is followed.
  SubmitSetup setup;
};

// The status of a command that was certainly not started, for a cause that may pass.
constexpr int command_not_reached = -2;

// The end that the scheduler lists for a copy.
struct ListedResult {
  std::string copy_id;
  std::string note;
  Time at;
};

struct FolderCheck {
  std::string folder;
  std::string closing_note;            // If not empty, an unclaimed folder is claimed, and gets these notes.
  std::optional<ListedResult> result;  // Is added to the notes, if that copy's script has handed over.
  std::int64_t attempt = 0;
};

struct FolderReport {
  enum Kind {
    missing,
    unclaimed,
    claimed,
    unreadable,  // The folder cannot be read, and trying again will not help.
    away,        // The folder cannot be reached just now; a later try may succeed.
  };

  Kind kind = away;
  std::string notes;
  std::string messages;  // The scheduler's messages to the job.
  bool is_late = false;  // This machine cannot yet see all the output that the script saw at its end.
};

class Dispatcher {
 public:
  using Results = std::vector<CommandResult>;

  virtual ~Dispatcher() = default;

  // Runs the commands in order, as `account`, or as the service if `account` is empty. Stops after the first
  // failure, or once the account has had its turn, so a command that has no result was not started.
  virtual void run(Purpose purpose, const std::string& account, std::vector<AccountCommand> commands,
                   std::function<void(Results)> done) = 0;
  // One report for each check.
  virtual void inspect(const std::string& account, std::vector<FolderCheck> checks,
                       std::function<void(std::vector<FolderReport>)> done) = 0;
  // Waits until the job's script has noted its end or handed over, for at most `longest`, and says whether
  // it has.
  virtual void watch(const std::string& account, const std::string& folder, Duration longest,
                     std::function<void(bool)> done) = 0;
  // Unlike the other calls, belongs_to() answers at once. An account can have several names.
  virtual bool belongs_to(const ListedJob& job, const std::string& account) const = 0;
};

// For a result that is not a success.
CommandError error_of(const CommandResult& failure, const BatchDriver& driver);
// What the command said, cut to a length that suits a log or a job's reason.
std::string words_of(const CommandResult& failure);

struct QueryFailure {
  std::string text;
  bool is_refused = false;
};

// Runs the query's command, and calls either `answered` or `failed`.
template <class Result>
void ask(Dispatcher& dispatcher, const BatchDriver& driver, Purpose purpose, const std::string& account,
         Query<Result> query, std::function<void(Result)> answered,
         std::function<void(const QueryFailure&)> failed) {
  const Command command = query.command;
  auto done = [&driver, query = std::move(query), answered = std::move(answered),
               failed = std::move(failed)](const Dispatcher::Results& results) {
    const CommandResult& result = results.at(0);
    if (result.status != 0) {
      const std::string program = Path(query.command.arguments.at(0)).filename();
      const bool is_refused = error_of(result, driver).kind == ErrorClass::refused;
      return failed({program + " failed: " + words_of(result), is_refused});
    }
    Result parsed;
    try {
      parsed = query.parse(result.output);
    } catch (const std::exception& error) {
      return failed({error.what()});
    }
    answered(std::move(parsed));
  };
  dispatcher.run(purpose, account, {{command}}, std::move(done));
}

}  // namespace besd
