// Activities and node inventories in SQLite (WAL mode): one writer, and any number of readers.
#pragma once

#include <deque>
#include <mutex>
#include <span>

#include "common/files.h"
#include "service/core/store/store_space.h"
#include "service/model/activity/data_set.h"
#include "service/model/filter/activity_query.h"
#include "service/model/use/run.h"

namespace besd {

class Connection;
class LastingView;
class Rows;
class Store;

// The disk is full, read-only or failing, or the file is damaged.
struct StoreFailure : std::runtime_error {
  StoreFailure(const char* message, int sqlite_code) : std::runtime_error(message), code(sqlite_code) {}
  int code;
};

struct StoredInventory {
  std::string node;
  int source = 0;
  std::string inventory;
};

// A run as the store has it.
struct StoredRun {
  ActivityId id = 0;  // For a run that has no activity: the scheduler's number for the job, negated.
  Payer payer;
  Run run;
  std::string local_id;
  bool is_recorded = false;  // The times and the sizes are those of the scheduler's accounting.

  bool operator==(const StoredRun&) const = default;
};

// How it is known that no job has ended unseen. The numbers are stored.
enum class Coverage { watched = 0, accounting = 1 };

// The jobs that wait for the same partitions.
struct Queue {
  std::string partitions;
  Count jobs = 0;
  Count processors = 0;
  Time oldest;
};

// One owner's cache of inputs, in one account.
struct InputCache {
  std::string owner_folder;
  Owner owner;
  std::string account;
  Time due;  // For trimming.
  MaybeCount bytes;
};

// Which fields of an activity are read. Clients see half of the fields.
enum class Columns { all, shown };

// One connection, for one thread at a time.
class StoreReader {
 public:
  // Unless `activities_kept_for` is zero, the ended activities that are read say when they expire.
  explicit StoreReader(std::unique_ptr<Connection> connection, Duration activities_kept_for = {});
  ~StoreReader();

  std::optional<Activity> activity(ActivityId id) const;
  // In the order given, less any that do not exist.
  std::vector<Activity> activities(std::span<const ActivityId> ids, Columns columns) const;
  Job job(Activity activity) const;
  std::string nodes_of(ActivityId id) const;
  std::optional<Document> document(ActivityId id) const;
  // The activity's id and its job's digest.
  std::optional<std::pair<ActivityId, std::string>> find_submit_key(const Owner& owner,
                                                                    const std::string& key) const;

  // Empty if the job had none.
  std::string submit_key_of(const Activity& activity) const;

  // The dependencies that the activity still waits for.
  std::vector<Dependency> dependencies_of(ActivityId id) const;
  bool has_dependencies(ActivityId id) const;
  // By the ids of the activities that wait for the given activity.
  std::map<ActivityId, Dependency> dependents_of(ActivityId id) const;
  // Each element gives way to its latest rerun.
  std::vector<ActivityId> unfinished_elements_of(ActivityId array) const;
  Variables row_of(ActivityId element) const;
  std::optional<Activity> activity_with_key(const std::string& scheduler_key) const;

  // Empty if the submit had no input digest.
  std::string input_digest(ActivityId id) const;
  // The bytes that the description takes in the store. An array's size includes its elements' rows.
  std::int64_t description_size(ActivityId id) const;
  // The same for all of an owner's activities, ended or not.
  std::int64_t stored_bytes(const Owner& owner) const;
  // Whether another job has had this job's log file open since this job started.
  bool has_other_writer_of_log(const Activity& activity, const std::string& log) const;

  // The job's awaited files that have not come.
  Strings files_to_come(const Job& job) const;
  bool has_arrived(ActivityId id, const std::string& file) const;
  Count arrived_count(ActivityId id) const;
  // False if an arrived file's last piece is known to have been another piece.
  bool may_be_last_piece(ActivityId id, const std::string& digest) const;

  // The first `most` matches, in id order.
  std::vector<ActivityId> find(const ActivityQuery& query, size_t most) const;
  Count count(const ActivityQuery& query) const;
  // arranging.cpp. Unless the arrangement is plain, these two functions read every match. Both throw a
  // Refusal if the list is sorted and the activity that the page follows has gone.
  std::vector<ActivityId> find(const ActivityQuery& query, const Arrangement& arrangement, size_t most) const;
  Count count(const ActivityQuery& query, const Arrangement& arrangement) const;
  // Of these owners, or of all owners if none is given. Costs no scan.
  Count total(const Strings& owner_keys = {}, std::optional<State> state = {}) const;
  Count total_of(const Holdings& holdings, std::optional<State> state = std::nullopt) const;
  std::vector<ActivityId> awaiting_since_before(Time time) const;

  // reruns.cpp
  // By index, the latest run of each of the array's elements.
  std::map<std::int64_t, Activity> latest_runs_of(ActivityId array) const;
  // The arrays that count the element: its own, and those that it mends.
  std::vector<Activity> arrays_counting(const Activity& element) const;
  // Tells each of the job's handovers where the ended reruns of an array's elements are.
  void locate_reruns(JobSpec& spec) const;
  // Empty if the job was submitted with no digest.
  std::string job_digest(ActivityId id) const;

  // owner_folders.cpp
  std::string owner_folder(const std::string& jobs_folder, const Owner& owner,
                           const std::string& account) const;
  std::optional<DataSet> data_set(const std::string& owner_folder, const std::string& id) const;
  // With no owner, everyone's. The set that was used last comes first.
  std::vector<DataSet> data_sets(const std::optional<Owner>& owner) const;
  std::vector<DataSet> data_unused_since(Time time) const;
  std::vector<InputCache> caches_of(const Owner& owner) const;
  std::vector<InputCache> caches_due(Time now) const;

  // retention.cpp
  // Empty for a job submitted straight to the scheduler.
  std::string folder_of(const Activity& activity) const;
  // By id, for the account's jobs and arrays that have not ended.
  std::map<std::string, std::string> folders_of_unfinished(const std::string& account) const;
  // Both functions are about the ended jobs whose folders have yet to be looked at. The newest job comes
  // first.
  Strings accounts_to_measure() const;
  std::vector<Activity> jobs_to_measure(const std::string& account, size_t most) const;
  // In the order in which the activities ended, from the activity that follows `after`. An array stands for
  // its elements.
  std::vector<Activity> ended_before(Time time, const Activity& after, size_t most) const;
  // A job that has yet to copy this activity's files.
  std::optional<ActivityId> job_awaiting_files_of(const Activity& activity) const;
  // Whether a job has yet to copy this activity's files, or to learn how this activity ended. A rerun
  // is also needed by the array that it mends.
  bool is_needed(const Activity& activity) const;
  bool has_expired(ActivityId id) const;

  // runs.cpp. The runs that have ended and may overlap the period, and then the runs that go on.
  std::map<std::int64_t, Payer> payers() const;
  void for_each_ended_run(Period period,
                          const std::function<void(ActivityId, std::int64_t payer, const Run&)>& visit) const;
  void for_each_running(Time now,
                        const std::function<void(ActivityId, const Payer&, const Run&)>& visit) const;
  // Both in the order of their ends.
  std::vector<StoredRun> runs_with_local_id(const std::string& local_id) const;
  std::vector<StoredRun> runs_with_no_local_id(Period ended) const;
  // Of the jobs that are queued and not held.
  std::vector<Queue> queues(const Holdings& visible) const;
  // In id order, the jobs that are not held, and are queued or getting their files.
  std::vector<ActivityId> bound_for_nodes(size_t most) const;
  Duration longest_run() const;
  bool has_runs_before(Time time) const;

  // coverage.cpp. In order, and apart.
  std::vector<Period> covered(Coverage kind) const;
  std::optional<Time> accounting_settled() const;

  // The ended activities that asked for a notice, and have changed after that change. In the order of their
  // changes.
  std::vector<Activity> ended_to_notify(std::int64_t change, size_t most) const;
  // The jobs and arrays that ended in the period, and still have files.
  std::vector<ActivityId> with_files_kept(Period ended) const;
  std::vector<Activity> with_local_id(const std::string& local_id) const;

  std::int64_t last_change() const;
  // The last time that any activity was submitted or ended.
  std::optional<Time> latest_time() const;
  bool accepting() const;
  // Changes when the store is restored from a backup, after which ids and cursors may mean something else.
  std::string epoch() const;
  bool is_unfinished(const std::string& tag) const;
  std::vector<StoredInventory> inventories() const;

 protected:
  Connection& connection() const { return *connection_; }

 private:
  friend class Store;
  // In no order. Paths can overlap, so a match may come twice, as when an activity has two of the projects
  // asked for.
  void for_each_match(const ActivityQuery& query, std::string_view columns,
                      const std::function<void(const Rows&)>& visit) const;
  void add_expiry(Activity& activity) const;
  static Count count_distinct(std::vector<ActivityId> ids);
  // The rows that come after the query's cursor, with their keys. These rows too are in no order, and may
  // repeat.
  template <class Visit>
  void for_each_listed(const ActivityQuery& query, const Arrangement& arrangement, const Visit& visit) const;

  std::unique_ptr<Connection> connection_;
  const Duration activities_kept_for_;
};

// What is stored with a job only to be given back or compared.
struct SubmittedForm {
  Document document;
  std::string key;
  std::string digest;
  std::string input_digest;
  size_t row_bytes = 0;  // Of the variables that the elements have from the array's table.
};

// About how many bytes the job will take in the store, with its elements' rows.
std::int64_t size_in_store(const Job& job, const SubmittedForm& form);
// The same for a description of an element's own. The element's name and projects are also in its row and its
// labels.
inline std::int64_t size_in_store(const std::string& encoded_spec) { return 3 * std::ssize(encoded_spec); }

// Throws a Refusal if files that the job would take from other jobs are gone.
void require_sources(const StoreReader& store, const JobSpec& spec);

class StoreWriter : public StoreReader {
 public:
  // The connection is to a store of the present format. A store that is only in memory belongs to no Store.
  explicit StoreWriter(std::unique_ptr<Connection> to_store, const Store* store = nullptr);

  // backup.cpp. False, and nothing is done, unless the file is a backup that has been put in the store's
  // place.
  bool finish_restore(Duration activities_kept_for);

  void begin();
  // False if there was nothing to write, which proves nothing about the disk.
  bool commit();
  void roll_back();
  // After a failure: true if the disk is full, and room has been made for another try.
  bool draw_on_reserve();
  bool is_short_of_space() const;

  // insert and update set the activity's change number, and insert also sets the id.
  void insert(Activity& activity);
  // Throws a Refusal, before writing anything, if the job would take files that are gone.
  void insert(Job& job, const SubmittedForm& form);
  // `before` is what the store holds.
  void update(Activity& activity, const Activity& before);
  // Gives an element a description of its own.
  void describe_element(const Job& element, const std::string& encoded_spec);
  void add_row(ActivityId element, const Variables& variables);
  void replace_description(ActivityId id, const std::string& encoded_spec);
  void replace_document(ActivityId id, const std::string& text);
  void add_projects(ActivityId id, const Strings& projects);
  void remove_dependency(ActivityId id, ActivityId after);
  void remove(ActivityId id);
  void remove_some_runs_before(Time time);
  // `before` is what the store holds, if anything.
  void save_run(const StoredRun& run, const StoredRun* before);
  void add_coverage(Coverage kind, Period period);
  void set_accounting_settled(Time time);
  void note_arrival(ActivityId id, const std::string& file, const std::string& last_piece_digest);
  void set_accepting(bool accepting);
  // A real write that changes no answer, to find out whether writing works.
  void touch();
  // An empty inventory removes the stored inventory.
  void save_inventory(const StoredInventory& stored);

  // retention.cpp. None of these writes counts as a change of the activity. note_measured does nothing if a
  // removal has begun meanwhile.
  void note_measured(ActivityId id, const char* files, std::optional<std::int64_t> bytes);
  // For an array, also its elements' files.
  void note_files_gone(const Activity& activity, const char* files);
  // Deletes the activity or, while it is an array with elements, some of the elements. Gives how many rows
  // went.
  size_t expire_some(ActivityId id);

  // reruns.cpp. The rerun has just been inserted. Gives the arrays that now count it in place of an earlier
  // run.
  std::vector<ActivityId> link_rerun(const Activity& rerun);
  // The array with its elements' latest runs counted. The caller saves it.
  Activity recounted(Activity array, Time now) const;

  // owner_folders.cpp
  void save_data_set(const DataSet& set);
  void remove_data_set(const DataSet& set);
  void save_cache(const InputCache& cache);
  void remove_cache(const InputCache& cache);

  bool knows_scheduler_key(const std::string& key) const;
  // For an element's tag, gives the array.
  std::optional<Activity> activity_with_tag(const std::string& tag, const std::string& account) const;

 private:
  void add_labels(ActivityId id, int kind, const Strings& values);
  void add_size(const Activity& activity, std::int64_t bytes);
  void note_expired(ActivityId id);
  // owner_folders.cpp. The first throws a Refusal unless the job has each data set, or can bring it.
  void require_data(const JobSpec& spec) const;
  void note_use_of_data(const Job& job);
  // reruns.cpp
  void recount_mended_arrays();
  void keep_log_short();
  void give_up_untraceable_jobs(bool may_be_expired);

  const Store* const store_;
  int changes_at_begin_ = 0;
  std::int64_t log_cut_at_ = longest_log;
};

class Store {
 public:
  // The first duration is for any ended activity, and the second for activities with no files. Zero is for
  // ever.
  explicit Store(const Path& file, Duration activities_kept_for = {}, Duration records_kept_for = {});
  ~Store();

  // For one thread at a time.
  StoreWriter& writer() { return *writer_; }
  // The reader sees the store as it was at the first read, for as long as the reader is held.
  std::shared_ptr<const StoreReader> read() const;
  // The view takes the reader over, and nothing else may go on using the reader.
  std::shared_ptr<const LastingView> make_lasting(std::shared_ptr<const StoreReader> reader) const;
  void end_lasting_views() const;

  StoreSpace& space() const { return space_; }
  // Whether this is the store's first opening since it was restored from a backup.
  bool was_restored() const { return was_restored_; }

 private:
  struct IdleReaders {
    std::mutex mutex;  // Guards readers.
    std::vector<std::unique_ptr<StoreReader>> readers;
  };

  Path file_;
  const Duration activities_kept_for_;
  mutable StoreSpace space_;
  mutable std::mutex views_mutex_;  // Guards views_.
  mutable std::deque<std::weak_ptr<LastingView>> views_;
  std::unique_ptr<StoreWriter> writer_;
  bool was_restored_ = false;
  // Shared with each reader in use, since a reply that was never sent can outlive the store.
  const std::shared_ptr<IdleReaders> idle_ = std::make_shared<IdleReaders>();
};

}  // namespace besd
