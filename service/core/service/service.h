// All that a client can ask of besd, whatever protocol it speaks. A protocol reads a request, makes one call
// here and writes the answer. Who may do what, what a valid job is and how a request waits are decided here.
//
// The service keeps no state of its own, so any thread may call it. A call that takes a Reply returns at
// once, and replies later on one of the WorkerPools. The others throw a Refusal, and never wait for anything
// but a read of the store.
#pragma once

#include "dynattrs/cache/node_cache.h"
#include "service/core/service/access.h"
#include "service/core/service/filter_answer.h"
#include "service/core/service/settings.h"
#include "service/core/service/worker_pools.h"
#include "service/model/activity/findings.h"
#include "service/model/activity/refusal.h"
#include "service/model/filter/filter.h"

namespace besd {

// Defined in service_parts.h, which no protocol includes.
struct ServiceParts;

// A job as a protocol has read it.
struct Submission {
  JobSpec spec;
  Document document;  // With no password in it.
  Credentials credentials;
  std::optional<std::string> key;
  std::string
      input_digest;   // Of the inputs' contents, for the key to cover. The client chooses how it is made.
  Findings findings;  // The reader's own.
};

struct Receipt {
  ActivityId id = 0;
  bool is_repeat = false;  // The key gave an earlier activity.
  Strings files_to_come;   // Only for a repeat.
};

struct DocumentedActivity {
  Activity activity;
  std::optional<Document> document;  // Absent for a job submitted straight to the scheduler.
};

constexpr Count largest_file_piece = 4 << 20;

struct FileRange {
  std::string stream;  // "stdout" or "stderr"; the list "files" or "others"; or else a name.
  std::string name;
  Count offset = 0;
  Count length = largest_file_piece;
};

struct FilePiece {
  std::string data;
  Count file_size = 0;
  std::string version;  // Equal only for pieces of the same contents.
};

// A piece of an awaited file. It can be sent again.
struct Upload {
  std::string name;
  Count offset = 0;
  std::string data;
  bool last = false;
};

struct Health {
  std::map<State, Count> activities;  // Those that the caller may see.
  std::shared_ptr<const Snapshot> nodes;
  std::optional<SchedulerContact> scheduler;
  bool accepting = true;
  bool store_writable = true;
};

class Service {
 public:
  explicit Service(const ServiceParts& parts) : parts_(parts) {}

  // Every call checks for itself. This lets a protocol refuse a caller before it reads the request.
  static void check_access(const Caller& caller, Action action) { authorize(caller, action); }

  // changing.cpp
  void submit(const Caller& caller, Submission submission, const Reply<Receipt>& reply) const;
  // What is kept of the job but not acted on, for the reply to its submission.
  Strings ignored_in(const Submission& submission) const;
  // Waits a few seconds for the jobs to go. An answer is the activity if it is cancelled by then.
  void terminate(const Caller& caller, std::vector<ActivityId> ids,
                 const Reply<Answers<Activity>>& reply) const;
  void set_accepting(const Caller& caller, bool accepting, const Reply<Done>& reply) const;

  // reading.cpp. There is one answer for each id, in order.
  Answers<Activity> states(const Caller& caller, const std::vector<ActivityId>& ids) const;
  Answers<DocumentedActivity> documents(const Caller& caller, const std::vector<ActivityId>& ids) const;
  Answers<Job> usage(const Caller& caller, const std::vector<ActivityId>& ids) const;
  Health health(const Caller& caller) const;
  std::optional<SchedulerContact> scheduler_contact() const;
  std::string backend_name() const;

  // listing.cpp and node_listing.cpp. If the filter asks to, it waits for a change.
  void list(const Caller& caller, Filter filter, Reply<std::shared_ptr<const FilterAnswer>> reply) const;

  // job_files.cpp
  void read_file(const Caller& caller, ActivityId id, FileRange range, Reply<FilePiece> reply) const;
  // Replies with the bytes written so far.
  void write_file(const Caller& caller, ActivityId id, Upload upload, Reply<Count> reply) const;

  // node_reports.cpp. False if the service has no inventory for the node, and needs one.
  bool report_node(const Caller& caller, const std::string& node, std::string_view json) const;
  void forget_node(const Caller& caller, const std::string& node,
                   const Reply<NodeCache::Forgotten>& reply) const;

 private:
  const ServiceParts& parts_;
};

}  // namespace besd
