// Activities and node inventories in SQLite (WAL mode): one writer, and any number of readers.
#pragma once

#include <mutex>

#include "common/files.h"
#include "service/model/filter/activity_query.h"

namespace besd {

class Connection;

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

// One connection, for one thread at a time.
class StoreReader {
 public:
  explicit StoreReader(std::unique_ptr<Connection> connection);
  ~StoreReader();

  std::optional<Activity> activity(ActivityId id) const;
  Job job(Activity activity) const;
  std::optional<Document> document(ActivityId id) const;
  // The activity's id and its job's digest.
  std::optional<std::pair<ActivityId, std::string>> find_submit_key(const Owner& owner,
                                                                    const std::string& key) const;

  Strings arrived_files(ActivityId id) const;

  // The first `most` matches, in id order.
  std::vector<ListedActivity> find(const ActivityQuery& query, size_t most) const;
  Count count(const ActivityQuery& query) const;
  // Of these owners, or of all if none is given. It costs no scan.
  Count total(const Strings& owner_keys = {}, std::optional<State> state = {}) const;
  std::vector<ActivityId> ended_before(Time time, size_t skip, size_t most) const;
  std::vector<ActivityId> awaiting_since_before(Time time) const;

  std::int64_t last_change() const;
  bool accepting() const;
  // Changes when the store is restored from a backup, after which ids and cursors may mean something else.
  std::string epoch() const;
  bool is_unfinished(const std::string& token) const;
  std::vector<StoredInventory> inventories() const;

 protected:
  Connection& connection() const { return *connection_; }

 private:
  friend class Store;
  std::unique_ptr<Connection> connection_;
};

// What is stored with a job only to be given back or compared.
struct SubmittedForm {
  Document document;
  std::string key;
  std::string digest;
};

class StoreWriter : public StoreReader {
 public:
  // The connection is to a store of the present format.
  explicit StoreWriter(std::unique_ptr<Connection> to_store);

  void begin();
  // False if there was nothing to write, which proves nothing about the disk.
  bool commit();
  void roll_back();

  // These set the activity's change number, and insert also its id.
  void insert(Activity& activity);
  void insert(Job& job, const SubmittedForm& form);
  // `before` is what the store holds.
  void update(Activity& activity, const Activity& before);
  void remove(ActivityId id);
  void note_arrival(ActivityId id, const std::string& file);
  void set_accepting(bool accepting);
  // A real write that changes no answer, to find out whether writing works.
  void touch();
  // An empty inventory removes it.
  void save_inventory(const StoredInventory& stored);

  bool knows_scheduler_key(const std::string& key) const;
  bool knows_token(const std::string& token, const std::string& account) const;

 private:
  void add_labels(ActivityId id, int kind, const Strings& values);

  int changes_at_begin_ = 0;
};

class Store {
 public:
  explicit Store(const Path& file);
  ~Store();

  // For one thread at a time.
  StoreWriter& writer() { return *writer_; }
  // Sees the store as it was at its first read, for as long as it is held.
  std::shared_ptr<const StoreReader> read() const;

 private:
  struct IdleReaders {
    std::mutex mutex;  // Guards readers.
    std::vector<std::unique_ptr<StoreReader>> readers;
  };

  Path file_;
  std::unique_ptr<StoreWriter> writer_;
  // Shared with each reader in use, since a reply that was never sent can outlive the store.
  const std::shared_ptr<IdleReaders> idle_ = std::make_shared<IdleReaders>();
};

}  // namespace besd
