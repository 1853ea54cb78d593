// How the tracker has things done without waiting for them. Each call returns at once, and calls back
// exactly once, later, on the tracker's thread.
#pragma once

#include "service/accounts/runner_client/channel.h"
#include "service/execution/batch/driver.h"

namespace besd {

// Each kind of work has its own threads, so that it never waits behind another kind.
enum class Purpose { poll, cancel, submit };

struct AccountCommand {
  Command command;
  std::shared_ptr<const Job> job;  // If set, its folder is made first.
};

// The status of a command that was certainly not started, for a cause that may pass.
constexpr int command_not_reached = -2;

struct FolderCheck {
  std::string folder;
  std::string closing_note;  // If not empty, an unclaimed folder is claimed, and gets these notes.
};

struct FolderReport {
  enum Kind {
    missing,
    unclaimed,
    claimed,
    unreadable,  // Trying again will not help.
    away,        // It may.
  };

  Kind kind = away;
  std::string notes;
};

class CommandRunner {
 public:
  using Results = std::vector<CommandResult>;

  virtual ~CommandRunner() = default;

  // In order, as the account, or as the service if that is empty. It stops after the first failure,
  // so a command that has no result was not started.
  virtual void run(Purpose purpose, const std::string& account, std::vector<AccountCommand> commands,
                   std::function<void(Results)> done) = 0;
  // One report for each check.
  virtual void inspect(const std::string& account, std::vector<FolderCheck> checks,
                       std::function<void(std::vector<FolderReport>)> done) = 0;
  // This one answers at once. An account can have several names.
  virtual bool belongs_to(const ListedJob& job, const std::string& account) const = 0;
};

// For a result that is not a success.
inline ErrorClass class_of(const CommandResult& failure, const BatchDriver& driver) {
  if (failure.status == command_not_started) return ErrorClass::refused;
  if (failure.status == command_not_reached) return ErrorClass::later;
  if (failure.status <= 0) return ErrorClass::unclear;
  return driver.classify(failure.errors);
}

}  // namespace besd
