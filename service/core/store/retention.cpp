// What the store knows of ended jobs' files, and the deletion of old records.
#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

// The condition is spelt as in the index.
const std::string unmeasured_jobs =
    " FROM activity INDEXED BY activity_unmeasured WHERE ended IS NOT NULL AND files IS NULL AND owner NOT "
    "GLOB '2*'";

// A job that has yet to get ready, and whose row in the table names the activity, the activity's array or one
// of the activity's elements. 0 if there is no such job. The ids of an array's elements follow the array's
// id.
ActivityId job_that_names(Connection& connection, const char* table, const char* column,
                          const Activity& named) {
  const std::string sql = fmt::format(
      "SELECT id FROM {0} CROSS JOIN activity USING (id) WHERE ({1} BETWEEN ? AND ? OR {1} = ?) "
      "AND phase IN (?, ?, ?) LIMIT 1",
      table, column);
  return connection.number(sql, {named.id, named.id + named.elements.all.value_or(0),
                                 named.parent.value_or(0), stored_code(Phase::awaiting_files),
                                 stored_code(Phase::awaiting_others), stored_code(Phase::staging_in)});
}

}  // namespace

// An element expires with its array, which must stay whole.
void StoreReader::add_expiry(Activity& activity) const {
  if (activities_kept_for_ == 0ms || !activity.ended) return;
  Time end = *activity.ended;
  if (activity.parent)
    end =
        from_milliseconds(connection().number("SELECT ended FROM activity WHERE id = ?", {*activity.parent}));
  if (end != Time()) activity.expires = end + activities_kept_for_;
}

std::string StoreReader::folder_of(const Activity& activity) const {
  Rows row = connection().query("SELECT token, jobs_folder FROM job WHERE id = ?",
                                {activity.parent.value_or(activity.id)});
  return row.next() ? Job{activity, row.text(0), row.text(1)}.folder() : "";
}

std::map<std::string, std::string> StoreReader::folders_of_unfinished(const std::string& account) const {
  Rows rows = connection().query(
      "SELECT id, token, jobs_folder FROM activity INDEXED BY activity_by_state CROSS JOIN job USING (id) "
      "WHERE state IN (?, ?) AND account = ? AND parent IS NULL",
      {stored_code(State::pending), stored_code(State::running), account});
  std::map<std::string, std::string> folders;
  while (rows.next()) {
    const Job job{{.id = rows.number(0)}, rows.text(1), rows.text(2)};
    folders[std::to_string(job.activity.id)] = job.folder();
  }
  return folders;
}

// One step through the index for each account, however many jobs the account has.
Strings StoreReader::accounts_to_measure() const {
  Strings accounts;
  while (true) {
    Rows next =
        connection().query("SELECT account" + unmeasured_jobs + " AND account > ? ORDER BY account LIMIT 1",
                           {accounts.empty() ? "" : accounts.back()});
    if (!next.next()) return accounts;
    accounts.push_back(next.text(0));
  }
}

std::vector<Activity> StoreReader::jobs_to_measure(const std::string& account, size_t most) const {
  const std::string sql = "SELECT id" + unmeasured_jobs + " AND account = ? ORDER BY id DESC LIMIT ?";
  return activities(ids_in(connection().query(sql, {account, static_cast<std::int64_t>(most)})),
                    Columns::shown);
}

std::vector<Activity> StoreReader::ended_before(Time time, const Activity& after, size_t most) const {
  const char* sql =
      "SELECT id FROM activity INDEXED BY activity_by_end "
      "WHERE ended < ? AND (ended, id) > (?, ?) AND parent IS NULL ORDER BY ended, id LIMIT ?";
  const SqlValues values{to_milliseconds(time), to_milliseconds(after.ended.value_or(Time())), after.id,
                         static_cast<std::int64_t>(most)};
  return activities(ids_in(connection().query(sql, values)), Columns::shown);
}

std::vector<ActivityId> StoreReader::with_files_kept(Period ended) const {
  const char* sql =
      "SELECT id FROM activity INDEXED BY activity_by_end "
      "WHERE ended >= ? AND ended < ? AND parent IS NULL AND files = ? ORDER BY ended";
  return ids_in(
      connection().query(sql, {to_milliseconds(ended.since), to_milliseconds(ended.until), files::kept}));
}

std::optional<ActivityId> StoreReader::job_awaiting_files_of(const Activity& activity) const {
  // A job that names a mended array takes the files of its reruns too.
  for (std::optional named = activity; named; named = this->activity(named->rerun_of.value_or(0))) {
    if (const ActivityId id = job_that_names(connection(), "handover", "from_id", *named); id != 0) return id;
  }
  return std::nullopt;
}

bool StoreReader::is_needed(const Activity& activity) const {
  const bool is_part_of_another = activity.rerun_of && this->activity(*activity.rerun_of);
  return is_part_of_another || job_awaiting_files_of(activity) ||
         job_that_names(connection(), "dependency", "after_id", activity) != 0;
}

bool StoreReader::has_expired(ActivityId id) const {
  return connection().number("SELECT last FROM expired WHERE first <= ? ORDER BY first DESC LIMIT 1", {id}) >=
         id;
}

void StoreWriter::note_measured(ActivityId id, const char* files, std::optional<std::int64_t> bytes) {
  connection().run("UPDATE activity SET files = ?, file_bytes = ? WHERE id = ? AND files IS NULL",
                   {files, bytes ? SqlValue(*bytes) : SqlValue(), id});
}

void StoreWriter::note_files_gone(const Activity& activity, const char* files) {
  const bool is_done = std::string_view(files) == files::removed;
  if (is_done && activity.parent) {
    connection().run(
        "UPDATE activity "
        "SET file_bytes = max(0, file_bytes - (SELECT file_bytes FROM activity WHERE id = ?)) WHERE id = ?",
        {activity.id, *activity.parent});
  }
  connection().run(
      "UPDATE activity SET files = ?1, file_bytes = iif(?2, 0, file_bytes) WHERE id = ?3 OR parent = ?3",
      {files, is_done ? 1 : 0, activity.id});
}

size_t StoreWriter::expire_some(ActivityId id) {
  auto ids = ids_in(connection().query("SELECT id FROM activity WHERE parent = ? LIMIT 500", {id}));
  if (ids.empty()) ids = ids_in(connection().query("SELECT id FROM activity WHERE id = ?", {id}));
  for (const ActivityId one : ids) {
    remove(one);
    note_expired(one);
  }
  return ids.size();
}

// The id joins the ranges on either side of it, so there are no more ranges than gaps between them.
void StoreWriter::note_expired(ActivityId id) {
  const ActivityId last =
      std::max(id, connection().number("SELECT last FROM expired WHERE first = ?", {id + 1}));
  connection().run("DELETE FROM expired WHERE first = ?", {id + 1});
  ActivityId first = id;
  if (id > 1 && has_expired(id - 1))
    first = connection().number("SELECT max(first) FROM expired WHERE first < ?", {id});
  connection().run("INSERT OR REPLACE INTO expired VALUES (?, ?)", {first, last});
}

}  // namespace besd
