// All that a client can ask of besd, whatever protocol the client speaks. A protocol reads a request, makes
// one call here and writes the answer. Who may do what, what a valid job is and how a request waits are
// decided here.
//
// The service keeps no state of its own, so any thread may call the service. A call that takes a Reply
// returns at once, and replies later on one of the WorkerPools. The other calls throw a Refusal, and never
// wait for anything but a read of the store.
#pragma once

#include "common/files.h"
#include "dynattrs/cache/node_cache.h"
#include "service/core/logins/page_sessions.h"
#include "service/core/service/access.h"
#include "service/core/service/filter_answer.h"
#include "service/core/service/settings.h"
#include "service/core/service/worker_pools.h"
#include "service/model/activity/access_token.h"
#include "service/model/activity/data_set.h"
#include "service/model/activity/findings.h"
#include "service/model/activity/moves.h"
#include "service/model/activity/refusal.h"
#include "service/model/filter/filter.h"
#include "service/model/use/notice.h"
#include "service/model/use/report.h"

namespace besd {

// Defined in service_parts.h, which no protocol includes.
struct ServiceParts;

// A job as a protocol has read it.
struct Submission {
  JobSpec spec;
  RequestForm form;
  Document document;  // With no password in the text.
  Credentials credentials;
  Variables variables;  // The caller's. Like the passwords, they are never stored with the job.
  std::optional<std::string> key;
  // Of the job as its client described it. Empty if the job could not be read, or has no key and mends no
  // array.
  std::string digest;
  // Of the inputs' contents, for the key to cover. The client chooses how the digest is made.
  std::string input_digest;
  bool awaits_confirmation = false;
  std::string moved_from;
  // These three are for a preview. See PreviewOptions and Preview.
  Strings contents;
  bool asks_scheduler = false;
  Strings waits_for;
  Findings findings;  // What the protocol's reader found.
  // For a sweep, whose jobs are numbered from 1. The description above is the first job's.
  Count sweep_size = 0;
  std::function<std::pair<JobSpec, Findings>(Count number)> swept_job;
};

struct JobUpdate {
  JobChanges changes;
  // Only a protocol knows what else in a description and in a document the changes replace.
  std::function<void(JobSpec&)> change_description;
  std::function<std::string(const Document&)> changed_document;
};

struct Receipt {
  ActivityId id = 0;
  bool is_repeat = false;  // The key gave an earlier activity.
  Strings files_to_come;   // Only for a repeat.
  Strings ignored;         // What is kept of the job but not acted on.
};

struct DocumentedActivity {
  Activity activity;
  std::optional<Document> document;  // Absent for a job submitted straight to the scheduler.
};

constexpr Count largest_file_piece = 4 << 20;

struct FileRange {
  std::string stream;  // "stdout" or "stderr"; a list, such as "entries"; or empty for a name.
  std::string name;
  Count offset = 0;
  Count length = largest_file_piece;
};

// The names of what a job was to be sent.
struct AwaitedInputs {
  Strings files;
  Strings archives;
  std::string manifest;
};

struct FilePiece {
  std::string data;
  Count file_size = 0;
  std::string version;  // Equal only for pieces of the same contents.
};

// A file's contents, or why the file was not read.
using WholeFile = tl::expected<std::string, std::string>;

struct OutputWanted {
  std::array<Count, 2> offsets{};  // In the output, and in the errors.
  Count wait_seconds = 0;
};

struct NewOutput {
  std::array<std::string, 2>
      texts;  // Empty once the job has ended, since read_file must then judge the logs.
  bool has_ended = false;
};

// A piece of an awaited file. A piece can be sent again.
struct Upload {
  std::string name;
  Count offset = 0;
  std::string data;
  bool last = false;
  std::optional<unsigned> mode;
  std::string modified;    // As FileTime spells a time. If empty, the file gets the present time.
  bool replaces = true;    // Whether the file may take the place of another in the working directory.
  bool only_asks = false;  // How much of the file has come.
  // If the pieces of one long request share this descriptor, the file stays open from each piece to the next.
  std::shared_ptr<Descriptor> draft;
};

struct UploadProgress {
  Count size = 0;
  bool is_whole = false;  // If the file was whole before this piece, the size may be unknown.
  // For a manifest that has come, but cannot be fulfilled yet: the digests of the contents to send, if any.
  std::optional<Strings> missing;
};

struct Health {
  std::map<State, Count> activities;  // The activities that the caller may see.
  std::shared_ptr<const Snapshot> nodes;
  std::optional<SchedulerContact> scheduler;
  bool accepting = true;
  bool store_writable = true;
  bool history_writable = true;
  std::optional<bool> accounting_answers;
  MaybeCount notices_waiting;
  BlindSpots blind_spots;
};

// Held jobs do not count as waiting.
struct QueueHealth {
  Count waiting_jobs = 0;
  Count waiting_processors = 0;
  Count running_jobs = 0;
  Duration longest_wait{};  // So far.
  // Of the jobs that started in the last day.
  std::optional<double> median_wait_seconds;
  std::optional<double> p90_wait_seconds;
};

class Service {
 public:
  explicit Service(const ServiceParts& parts) : parts_(parts) {}

  // Every call checks for itself. This function lets a protocol refuse a caller before reading the request.
  static void check_access(const Caller& caller, Action action) { authorize(caller, action); }

  // submitting.cpp
  void submit(const Caller& caller, Submission submission, const Reply<Receipt>& reply) const;
  // previews.cpp. Refuses what a submit would refuse at once, and stores nothing.
  void preview(const Caller& caller, Submission submission, Reply<Preview> reply) const;

  // withdrawing.cpp. An answer is the activity as it is afterwards. Both calls can be repeated.
  void withdraw(const Caller& caller, std::vector<ActivityId> ids, Withdrawal withdrawal,
                Reply<Answers<Activity>> reply) const;
  void confirm(const Caller& caller, std::vector<ActivityId> ids, Reply<Answers<Activity>> reply) const;
  // Refuses a job that could not be withdrawn, or would not be the same job elsewhere. The JSDL is as stored.
  ExportedJob export_job(const Caller& caller, ActivityId id) const;

  // changing.cpp
  // Waits a few seconds for the jobs to go. An answer is the activity if it is cancelled by then.
  void terminate(const Caller& caller, std::vector<ActivityId> ids,
                 const Reply<Answers<Activity>>& reply) const;
  // An array's id stands for all of its elements that still wait.
  void set_held(const Caller& caller, std::vector<ActivityId> ids, bool held,
                const Reply<Answers<Activity>>& reply) const;
  void set_accepting(const Caller& caller, bool accepting, const Reply<Done>& reply) const;

  // updating.cpp. An array's id stands for all of its elements that still wait.
  void update(const Caller& caller, std::vector<ActivityId> ids, JobUpdate update,
              const Reply<Answers<Activity>>& reply) const;

  // reading.cpp
  // The newest activity with this id of the scheduler's that the caller may see.
  ActivityId id_of_local_job(const Caller& caller, const std::string& typed_id) const;
  // There is one answer for each id, in order.
  Answers<Activity> states(const Caller& caller, const std::vector<ActivityId>& ids) const;
  Answers<DocumentedActivity> documents(const Caller& caller, const std::vector<ActivityId>& ids) const;
  Answers<Job> usage(const Caller& caller, const std::vector<ActivityId>& ids) const;
  // An array's elements, or else the activity itself.
  std::vector<Activity> jobs_of(const Caller& caller, ActivityId id) const;
  bool sends_errors_to_output(const Caller& caller, ActivityId id) const;
  Health health(const Caller& caller) const;
  std::optional<SchedulerContact> scheduler_contact() const;
  std::string backend_name() const;

  // These four calls may read much, so they are for a listing's thread. Each has a file of its own.
  Answers<JobUse> job_use(const Caller& caller, const std::vector<ActivityId>& ids) const;
  UseReport use_report(const Caller& caller, ReportQuestion question) const;
  // By partition. The empty name stands for the whole cluster.
  std::map<std::string, QueueHealth> queue_health(const Caller& caller) const;
  // What would be sent now, whether or not the site sends notices.
  std::vector<NoticeMessage> due_notices(const Caller& caller, bool with_digest) const;

  // listing.cpp and node_listing.cpp. If the filter asks to wait, the call waits for a change.
  void list(const Caller& caller, Filter filter, Reply<std::shared_ptr<const FilterAnswer>> reply) const;

  // job_files.cpp
  void read_file(const Caller& caller, ActivityId id, FileRange range, Reply<FilePiece> reply) const;
  // The file is opened as the job's account. The descriptor is null if no file has that name.
  void open_file(const Caller& caller, ActivityId id, std::string name,
                 Reply<std::shared_ptr<const Descriptor>> reply) const;
  // As open_file, for "stdout" or "stderr". The descriptor is null if the job has not written to the stream.
  // The job's text begins at the file's position.
  void open_stream(const Caller& caller, ActivityId id, std::string stream,
                   Reply<std::shared_ptr<const Descriptor>> reply) const;
  // There is one answer for each name, in order.
  void read_whole_files(const Caller& caller, ActivityId id, Strings names,
                        Reply<std::vector<WholeFile>> reply) const;
  // Waits until the job writes past the offsets, or ends.
  void follow_output(const Caller& caller, ActivityId id, const OutputWanted& wanted,
                     Reply<NewOutput> reply) const;

  // uploads.cpp
  AwaitedInputs inputs_of(const Caller& caller, ActivityId id) const;
  void write_file(const Caller& caller, ActivityId id, Upload upload, Reply<UploadProgress> reply) const;

  // removing.cpp. An answer is the size of what was deleted, or in a dry run would be.
  void remove_files(const Caller& caller, std::vector<ActivityId> ids, bool is_dry_run,
                    Reply<Answers<Count>> reply) const;

  // data_sets.cpp. An administrator gets everyone's sets.
  DataListing data(const Caller& caller) const;
  // By a set's id, or cache_id. The answer is the size of what was deleted, if that is known.
  void remove_data(const Caller& caller, std::string id, Reply<MaybeCount> reply) const;

  // token_calls.cpp
  void make_token(const Caller& caller, TokenRequest request, Reply<NewToken> reply) const;
  // The tokens that have not expired, the oldest first. An administrator gets everyone's tokens.
  std::vector<AccessToken> tokens(const Caller& caller) const;
  // By the token's id, or by its name if the token is the caller's own.
  void revoke_token(const Caller& caller, std::string id_or_name, Reply<AccessToken> reply) const;

  // session_calls.cpp
  PageLink make_page_link(const Caller& caller) const;
  // The link stands for the caller. Signing in and signing out wait for the disk.
  PageSession sign_in(const std::string& code, const std::string& source) const;
  void sign_out(const Caller& caller) const;
  // As for tokens, with the same rules of access.
  std::vector<AccessToken> sign_ins(const Caller& caller) const;
  void revoke_sign_in(const Caller& caller, std::string id, Reply<AccessToken> reply) const;

  // node_reports.cpp. False if the service has no inventory for the node, and needs an inventory.
  bool report_node(const Caller& caller, const std::string& node, std::string_view json) const;
  void forget_node(const Caller& caller, const std::string& node,
                   const Reply<NodeCache::Forgotten>& reply) const;

 private:
  const ServiceParts& parts_;
};

}  // namespace besd
