// All that the tracker needs of one kind of scheduler. A driver builds commands, parses what they print
// and classes their errors. It runs nothing, and remembers nothing.
#pragma once

#include <functional>

#include "common/process.h"
#include "service/model/activity/lifecycle.h"
#include "service/model/placement/fit.h"

namespace besd {

enum class ErrorClass {
  refused,  // The scheduler said no, and would say so again.
  later,    // It did nothing, because it is away or busy.
  unclear,  // It may or may not have done what was asked.
};

// One job as the scheduler lists it, ours or not.
struct ListedJob {
  std::string id;
  std::string key;       // Tells it from a later job with the same id.
  std::string identity;  // The start of the key, which stays the same if the job is put back in the queue.
  std::string uid;
  std::string account;
  std::string name;
  std::string project;
  std::string comment;    // Of a job that we submitted, its token.
  std::string directory;  // Of a job that we submitted, its folder.
  Time submitted;
  bool held_by_user = false;
  bool pinned = false;           // It may run only on nodes that were named.
  bool ended_by_itself = false;  // Its script exited, and the scheduler did nothing to it.
  Event event;                   // What the listing says has happened: waiting, started or exited.

  bool has_ended() const { return event.kind == Event::exited; }
};

struct ListedNode {
  std::string name;
  Inventory inventory;
  Allocation allocation;
  std::optional<Sample> sample;
  Strings features;  // The traits that the scheduler itself can select by.
};

struct SchedulerConfig {
  bool private_jobs = false;
  Duration ended_jobs_listed_for = 300s;  // Zero is for ever.
  MaybeCount default_memory_per_processor;
  std::string default_partition;
  std::map<std::string, Count> longest_seconds;  // By partition, where there is a limit.
  std::string own_account;                       // The account that the scheduler runs as.

  // Fills in what the scheduler would assume.
  Requirements with_defaults(Requirements needs) const {
    if (needs.partition.empty()) needs.partition = default_partition;
    if (needs.memory_on_one_node() == 0 && default_memory_per_processor)
      needs.memory = needs.total_processors() * *default_memory_per_processor;
    return needs;
  }
};

// How to ask the scheduler for a job's nodes.
struct Placement {
  Shape shape;
  std::vector<Resource> resources;  // With the models as the scheduler spells them.
  Strings features;
  Strings excluded;  // Nodes that fail a requirement which the scheduler cannot check.
  std::string node;  // Chosen by our policy, if any.
};

// Commands that change nothing, and how to read their outputs. `parse` throws on what it does not expect.
template <class Result>
struct Query {
  std::vector<Command> commands;
  std::function<Result(const Strings& outputs)> parse;
};

class BatchDriver {
 public:
  virtual ~BatchDriver() = default;

  // As people write it. In lower case, it is the back end's name.
  virtual std::string name() const = 0;

  virtual Query<SchedulerConfig> config() const = 0;
  // Every job that the asking account may see, ended ones included.
  virtual Query<std::vector<ListedJob>> jobs() const = 0;
  virtual Query<std::vector<ListedNode>> nodes() const = 0;

  // Submits job_script(), with the job's token as its comment and its folder as its directory.
  virtual Command submit(const Job& job, const Placement& placement) const = 0;
  // From the output of a submit that succeeded.
  virtual std::optional<std::string> submitted_id(std::string_view output) const = 0;
  virtual Command cancel(const Strings& ids) const = 0;
  virtual Command release(const std::string& id) const = 0;
  virtual Command unpin(const std::string& id) const = 0;

  // For a command that ran, and failed with these words.
  virtual ErrorClass classify(std::string_view errors) const = 0;
};

}  // namespace besd
