// RemoteService calls the service's operations, through the generated gSOAP client.
//
// An activity is named by text: its number at besd, or "ref:" and its whole endpoint reference
// in base64 at any other BES service.
#pragma once

#include <tl/expected.hpp>

#include "client/connection.h"
#include "service/model/activity/access_token.h"
#include "service/model/activity/data_set.h"
#include "service/model/activity/moves.h"
#include "service/model/filter/attributes.h"
#include "service/model/use/report.h"
#include "service/model/use/use_view.h"

namespace besd {

class SoapContext;

// One activity's answer, or the text of its fault.
template <class T>
using Item = tl::expected<T, std::string>;

struct Submitted {
  std::string id;
  Strings ignored;
  bool is_repeat = false;  // The key gave an earlier activity.
  Strings awaited_files;   // The files that have yet to come.
};

// The names of what a job is to wait for.
struct Awaited {
  Strings files;
  std::string manifest;
  // If set, the job also waits to be confirmed. The text is where the job comes from, and may be empty.
  std::optional<std::string> confirmation;

  Strings all() const;
};

struct SubmitKey {
  std::string key;
  std::string input_digest;
};

struct FilterReply : Attributes {
  Strings extensions;
  Strings ids;
  std::vector<NodeView> nodes;
};

struct Identity {
  std::string owner;
  std::string kind;
  Strings accounts;
  std::string role;
};

struct FilePart {
  std::string data;
  Count size = 0;
  std::string version;  // Of a file that was asked for by name.
};

struct OutputPart {
  std::string output;
  std::string errors;
  bool has_ended = false;
};

class RemoteService {
 public:
  explicit RemoteService(const GlobalOptions& options);
  // With a cluster's name, ids are shown as in "17@north".
  explicit RemoteService(ClientSettings settings, std::string cluster = "");
  ~RemoteService();

  // A besd:Caller may follow the job.
  Submitted submit(const std::string& job, const SubmitKey& key, const Awaited& awaited);
  std::vector<Item<Activity>> statuses(const Strings& ids);
  std::vector<Item<bool>> terminate(const Strings& ids);
  std::vector<Item<bool>> set_held(const Strings& ids, bool held);
  std::vector<Item<bool>> update(const Strings& ids, const JobChanges& changes);
  // Each says where the first withdrawal has sent the job.
  std::vector<Item<Withdrawal>> withdraw(const Strings& ids, const Withdrawal& withdrawal);
  std::vector<Item<bool>> confirm(const Strings& ids);
  Item<ExportedJob> export_job(const std::string& id);
  Preview preview(const std::string& job, const PreviewOptions& options);
  // For "slurm:4711".
  std::string id_of(const std::string& slurms_id);
  // Each is the size of what was deleted, or would be.
  std::vector<Item<Count>> remove_files(const Strings& ids, bool dry_run);
  std::vector<Item<std::string>> documents(const Strings& ids);
  // Each is XML.
  std::vector<Item<std::string>> usage_records(const Strings& ids);
  std::vector<Item<JobUse>> job_use(const Strings& ids);
  // Any text may be empty. `filter` is the XML that goes into the request.
  UseReport use_report(const ReportQuestion::Texts& question, const std::string& filter);
  // `filters` is the XML that goes into the request.
  FilterReply attributes(const std::string& filters);
  // The text of the answer to GET /api/v1/activities.
  std::string activities_in_json(const std::string& terms);
  void set_accepting(bool accepting);
  Identity who_am_i();
  DataListing data();
  // Gives the size of what was deleted, if that is known.
  MaybeCount remove_data(const std::string& id);
  NewToken create_token(const TokenRequest& wanted);
  std::vector<AccessToken> tokens();
  AccessToken revoke_token(const std::string& id_or_name);
  std::vector<AccessToken> sign_ins();
  AccessToken revoke_sign_in(const std::string& id);
  PageLink create_page_link();
  // Give a stream or a name.
  FilePart read_file(const std::string& id, const std::string& stream, const std::string& name, Count offset,
                     MaybeCount length = std::nullopt);
  // Each item is one file's contents.
  std::vector<Item<std::string>> read_whole_files(const std::string& id, const Strings& names);
  OutputPart follow_output(const std::string& id, Count output_offset, Count errors_offset,
                           Count wait_seconds);
  // A file as a plain body. Throws unless the answer is a success.
  HttpAnswer transfer(const std::string& id, const std::string& name, const std::string& query,
                      const Strings& headers, const HttpStreams& streams);
  void forget_node(const std::string& name);

  // See HttpsClient::while_waiting.
  void set_while_waiting(std::function<void()> check) { https_.while_waiting = std::move(check); }
  bool is_besd();
  const ClientSettings& settings() const { return settings_; }
  const std::string& cluster() const { return cluster_; }
  std::string shown_id(const std::string& id) const { return cluster_.empty() ? id : id + "@" + cluster_; }
  const Certificate& authority() const { return https_.authority(); }
  // As of the last answer that reported on the scheduler.
  const std::optional<SchedulerContact>& scheduler() const { return scheduler_; }
  void note_scheduler(const std::optional<SchedulerContact>& contact) { scheduler_ = contact; }

 private:
  template <class Stub, class Request, class Reply>
  void call(Stub stub, std::string_view action, Request& request, Reply& reply);
  // Each request is `blank` with some of the ids.
  template <class T, class Request, class Reply, class Stub, class Read>
  std::vector<Item<T>> call_for_each(Stub stub, std::string_view action, const Strings& ids, Read read,
                                     const Request& blank = Request());

  ClientSettings settings_;
  std::string cluster_;
  HttpsClient https_;
  std::unique_ptr<SoapContext> context_;
  std::string raw_reply_;
  std::optional<bool> is_besd_;
  std::optional<SchedulerContact> scheduler_;
};

// Whether a file's name passes through XML as it is.
bool is_plain_name(std::string_view name);
std::string basic_filter(bool activities, bool nodes);

}  // namespace besd
