#include "service/core/store/store.h"

#include <fmt/ranges.h>

#include "common/json.h"
#include "service/core/store/activity_row.h"
#include "service/core/store/codes.h"
#include "service/core/store/lasting_view.h"
#include "service/core/store/schema.h"
#include "service/model/activity/log_names.h"

namespace besd {

namespace {

constexpr const char* has_label = "SELECT 1 FROM label WHERE id = ? AND kind = ? AND value = ?";
constexpr const char* count_labels = "SELECT count(*) FROM label WHERE id = ? AND kind = ?";

}  // namespace

std::vector<ActivityId> ids_in(Rows rows) {
  std::vector<ActivityId> ids;
  while (rows.next()) ids.push_back(rows.number(0));
  return ids;
}

Store::Store(const Path& file, Duration activities_kept_for, Duration records_kept_for)
    : file_(file), activities_kept_for_(activities_kept_for), space_(file) {
  prepare_store(file);
  writer_ = std::make_unique<StoreWriter>(std::make_unique<Connection>(file, SQLite::OPEN_READWRITE), this);
  was_restored_ = writer_->finish_restore(records_kept_for);
  space_.refill();
}

Store::~Store() = default;

std::shared_ptr<const StoreReader> Store::read() const {
  std::unique_ptr<StoreReader> reader;
  if (const std::lock_guard lock(idle_->mutex); !idle_->readers.empty()) {
    reader = std::move(idle_->readers.back());
    idle_->readers.pop_back();
  }
  if (!reader)
    reader = std::make_unique<StoreReader>(std::make_unique<Connection>(file_, SQLite::OPEN_READONLY),
                                           activities_kept_for_);
  reader->connection().run("BEGIN");
  return {reader.release(), [idle = idle_](StoreReader* finished) {
            constexpr size_t most_idle = 8;
            std::unique_ptr<StoreReader> owned(finished);
            const bool reusable = owned->connection().database().tryExec("COMMIT") == SQLite::OK;
            const std::lock_guard lock(idle->mutex);
            if (reusable && idle->readers.size() < most_idle) idle->readers.push_back(std::move(owned));
          }};
}

std::shared_ptr<const LastingView> Store::make_lasting(std::shared_ptr<const StoreReader> reader) const {
  // Each view holds a connection, with its cache.
  constexpr size_t most_views = 16;
  auto view = std::make_shared<LastingView>(*this, std::move(reader));
  const std::lock_guard lock(views_mutex_);
  std::erase_if(views_, [](const auto& one) { return one.expired(); });
  if (views_.size() == most_views) {
    if (const auto oldest = views_.front().lock()) oldest->let_go();
    views_.pop_front();
  }
  views_.push_back(view);
  return view;
}

void Store::end_lasting_views() const {
  const std::lock_guard lock(views_mutex_);
  for (const auto& one : views_) {
    if (const auto view = one.lock()) view->let_go();
  }
  views_.clear();
}

StoreReader::StoreReader(std::unique_ptr<Connection> connection, Duration activities_kept_for)
    : connection_(std::move(connection)), activities_kept_for_(activities_kept_for) {}

StoreReader::~StoreReader() = default;

std::vector<Activity> StoreReader::activities(std::span<const ActivityId> ids, Columns columns) const {
  const auto select = [](const Strings& names) {
    return "SELECT a." + join(names, ", a.") +
           " FROM json_each(?) wanted CROSS JOIN activity a ON a.id = wanted.value";
  };
  static const std::string of_all = select(activity_columns());
  static const std::string of_shown = select(shown_activity_columns());
  std::vector<Activity> found;
  found.reserve(ids.size());
  Rows rows = connection().query(columns == Columns::all ? of_all : of_shown,
                                 {fmt::format("[{}]", fmt::join(ids, ","))});
  while (rows.next()) found.push_back(columns == Columns::all ? activity_in(rows) : shown_activity_in(rows));
  for (Activity& activity : found) add_expiry(activity);
  return found;
}

std::optional<Activity> StoreReader::activity(ActivityId id) const {
  static const std::string sql = "SELECT " + join(activity_columns(), ", ") + " FROM activity WHERE id = ?";
  Rows row = connection().query(sql, {id});
  if (!row.next()) return std::nullopt;
  Activity activity = activity_in(row);
  add_expiry(activity);
  return activity;
}

Job StoreReader::job(Activity activity) const {
  const ActivityId id = activity.id;
  if (Rows row = connection().query("SELECT token, jobs_folder, spec FROM job WHERE id = ?", {id});
      row.next())
    return {std::move(activity), row.text(0), row.text(1), decode_job_spec(row.text(2)), dependencies_of(id)};
  if (!activity.parent) return {std::move(activity)};
  const Job array = job({.id = *activity.parent});
  Job element = element_job(array, std::move(activity));
  if (element.spec.longest_row > 0) element.spec.environment.merge(row_of(id));
  return element;
}

std::string StoreReader::nodes_of(ActivityId id) const {
  Rows row = connection().query("SELECT nodes FROM activity WHERE id = ?", {id});
  return row.next() ? row.text(0) : "";
}

std::vector<Dependency> StoreReader::dependencies_of(ActivityId id) const {
  std::vector<Dependency> all;
  for (Rows rows = connection().query("SELECT after_id, must_finish FROM dependency WHERE id = ?", {id});
       rows.next();)
    all.push_back({rows.number(0), rows.number(1) != 0});
  return all;
}

bool StoreReader::has_dependencies(ActivityId id) const {
  return connection().number("SELECT 1 FROM dependency WHERE id = ? LIMIT 1", {id}) != 0;
}

std::map<ActivityId, Dependency> StoreReader::dependents_of(ActivityId id) const {
  std::map<ActivityId, Dependency> all;
  for (Rows rows = connection().query("SELECT id, must_finish FROM dependency WHERE after_id = ?", {id});
       rows.next();)
    all[rows.number(0)] = {id, rows.number(1) != 0};
  return all;
}

std::vector<ActivityId> StoreReader::unfinished_elements_of(ActivityId array) const {
  return ids_in(
      connection().query("SELECT latest.id FROM activity own CROSS JOIN activity latest ON latest.id = "
                         "ifnull(own.rerun_as, own.id) "
                         "WHERE own.parent = ? AND +latest.ended IS NULL",
                         {array}));
}

Variables StoreReader::row_of(ActivityId element) const {
  Rows row = connection().query("SELECT variables FROM element_row WHERE id = ?", {element});
  return row.next() ? unpack(row.text(0)).get<Variables>() : Variables();
}

std::optional<Activity> StoreReader::activity_with_key(const std::string& scheduler_key) const {
  return activity(connection().number("SELECT id FROM activity WHERE scheduler_key = ?", {scheduler_key}));
}

std::vector<Activity> StoreReader::with_local_id(const std::string& local_id) const {
  const auto ids = ids_in(connection().query("SELECT id FROM activity WHERE local_id = ?", {local_id}));
  if (ids.empty()) return {};
  return activities(ids, Columns::all);
}

std::vector<Activity> StoreReader::ended_to_notify(std::int64_t change, size_t most) const {
  const char* sql =
      "SELECT id FROM activity INDEXED BY activity_to_notify "
      "WHERE notifies AND ended IS NOT NULL AND change > ? ORDER BY change LIMIT ?";
  return activities(ids_in(connection().query(sql, {change, static_cast<std::int64_t>(most)})), Columns::all);
}

std::optional<Document> StoreReader::document(ActivityId id) const {
  Rows row = connection().query(
      "SELECT document, media_type FROM job WHERE id = (SELECT ifnull(parent, id) FROM activity WHERE id = "
      "?)",
      {id});
  if (!row.next()) return std::nullopt;
  return Document{row.text(0), row.text(1)};
}

std::string StoreReader::input_digest(ActivityId id) const {
  Rows row =
      connection().query("SELECT value FROM label WHERE id = ? AND kind = ?", {id, input_digest_label});
  return row.next() ? row.text(0) : "";
}

std::int64_t StoreReader::description_size(ActivityId id) const {
  return connection().number("SELECT bytes FROM job_size WHERE id = ?", {id});
}

std::int64_t StoreReader::stored_bytes(const Owner& owner) const {
  return connection().number("SELECT bytes FROM owner_size WHERE owner = ?", {owner.key()});
}

bool StoreReader::has_other_writer_of_log(const Activity& activity, const std::string& log) const {
  if (!activity.started) return false;
  // A scheduler gives a start in whole seconds, so the start can seem to lie before the end of the job
  // before.
  const Time surely_started = *activity.started + (activity.local_id.empty() ? 0s : 1s);
  const bool is_by_index = contains(log, index_in_log_name);
  // The elements of an array that ended before this job began are not looked at.
  const ActivityId other = connection().number(
      "SELECT a.id FROM label l CROSS JOIN activity whole ON whole.id = l.id "
      "CROSS JOIN activity a ON a.id = l.id OR a.parent = l.id "
      "WHERE l.kind = ?1 AND l.value = ?2 AND l.id != ?7 AND (whole.ended IS NULL OR whole.ended >= ?4) "
      "AND a.id != ?3 AND a.elements IS NULL AND a.started IS NOT NULL AND (?7 = 0 OR a.array_index = ?8) "
      "AND a.reason IS NOT ?6 AND (a.started >= ?4 OR a.ended IS NULL OR a.ended > ?5) LIMIT 1",
      {log_label, activity.account + "\n" + log, activity.id, to_milliseconds(*activity.started),
       to_milliseconds(surely_started), reason::start_failed, is_by_index ? activity.parent.value_or(0) : 0,
       activity.array_index.value_or(0)});
  return other != 0;
}

Strings StoreReader::files_to_come(const Job& job) const {
  Strings files = job.spec.awaited_files;
  std::erase_if(files, [&](const std::string& file) { return has_arrived(job.activity.id, file); });
  return files;
}

bool StoreReader::has_arrived(ActivityId id, const std::string& file) const {
  return connection().number(has_label, {id, arrived_label, file}) != 0;
}

Count StoreReader::arrived_count(ActivityId id) const {
  return connection().number(count_labels, {id, arrived_label});
}

// Store format 1 kept no digests.
bool StoreReader::may_be_last_piece(ActivityId id, const std::string& digest) const {
  if (connection().number(has_label, {id, last_piece_label, digest}) != 0) return true;
  return connection().number(count_labels, {id, last_piece_label}) <
         connection().number(count_labels, {id, arrived_label});
}

Count StoreReader::total(const Strings& owner_keys, std::optional<State> state) const {
  const SqlValue wanted = state ? SqlValue(stored_code(*state)) : SqlValue();
  if (owner_keys.empty())
    return connection().number("SELECT sum(count) FROM tally WHERE state = ifnull(?, state)", {wanted});
  Count sum = 0;
  for (const auto& key : owner_keys)
    sum += connection().number("SELECT sum(count) FROM tally WHERE owner = ? AND state = ifnull(?, state)",
                               {key, wanted});
  return sum;
}

std::vector<ActivityId> StoreReader::awaiting_since_before(Time time) const {
  // The code is part of the text, so that SQLite can use the index of the activities that await files.
  static const std::string sql = "SELECT id FROM activity WHERE submitted < ? AND phase = " +
                                 std::to_string(stored_code(Phase::awaiting_files));
  return ids_in(connection().query(sql, {to_milliseconds(time)}));
}

std::int64_t StoreReader::last_change() const { return connection().number("SELECT change FROM service"); }

std::optional<Time> StoreReader::latest_time() const {
  const std::int64_t latest = connection().number("SELECT max(max(last_submitted, last_ended)) FROM span");
  if (latest == 0) return std::nullopt;
  return from_milliseconds(latest);
}

bool StoreReader::accepting() const { return connection().number("SELECT accepting FROM service") != 0; }

std::string StoreReader::epoch() const {
  Rows row = connection().query("SELECT epoch FROM service");
  return row.next() ? row.text(0) : "";
}

bool StoreReader::is_unfinished(const std::string& tag) const {
  const char* sql = "SELECT 1 FROM job JOIN activity USING (id) WHERE token = ? AND ended IS NULL";
  return connection().number(sql, {tag}) != 0;
}

std::vector<StoredInventory> StoreReader::inventories() const {
  std::vector<StoredInventory> all;
  for (Rows rows = connection().query("SELECT name, source, inventory FROM node"); rows.next();) {
    all.push_back({rows.text(0), static_cast<int>(rows.number(1)), rows.text(2)});
  }
  return all;
}

}  // namespace besd
