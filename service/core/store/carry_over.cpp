#include "service/core/store/carry_over.h"

#include <fmt/format.h>

#include "service/core/store/activity_row.h"
#include "service/core/store/schema.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

namespace {

bool replaced_has_table(Connection& backup, const std::string& table) {
  return backup.number("SELECT 1 FROM replaced.sqlite_master WHERE name = ?", {table}) != 0;
}

// If false, the replaced store is older than the backup, or is a backup itself.
bool replaced_is_current(Connection& backup) {
  constexpr int first_format_with_epoch = 2;
  if (replaced_has_table(backup, "backup")) return false;
  const bool keeps_epoch = backup.number("PRAGMA replaced.user_version") >= first_format_with_epoch;
  if (keeps_epoch && backup.number("SELECT epoch IS NULL FROM replaced.service") != 0) return false;
  return backup.number("SELECT change FROM replaced.service") >=
         backup.number("SELECT change FROM main.service");
}

// By id. A column that the replaced store lacks keeps the backup's value.
std::map<ActivityId, Activity> read_changes_since(Connection& connection) {
  if (!connection.database().tableExists("backup_since")) return {};
  std::set<std::string> noted;
  for (Rows rows = connection.query("SELECT name FROM pragma_table_info('backup_since')"); rows.next();)
    noted.insert(rows.text(0));
  Strings columns;
  for (const std::string& column : activity_columns()) {
    const char* table = noted.contains(column) ? "backup_since" : "activity";
    columns.push_back(fmt::format("{}.{}", table, column));
  }
  const std::string sql = "SELECT " + join(columns, ", ") + " FROM backup_since JOIN activity USING (id)";
  std::map<ActivityId, Activity> activities;
  for (Rows rows = connection.query(sql); rows.next();) activities[rows.number(0)] = activity_in(rows);
  return activities;
}

// `array` has counted its elements as they were carried over, and those counts decide whether it has ended.
Activity carried_over_array(const Activity& array, Activity since) {
  if (since.elements == array.elements) return since;
  if (since.has_ended() || array.has_ended()) return array;
  since.elements = array.elements;
  return since;
}

// besd never submits a job that went straight to the scheduler, so a restore cannot revive such a job.
Activity held_for_review(Activity activity) {
  if (activity.owner.kind != Owner::Kind::account) hold_for_review(activity);
  return activity;
}

Strings columns_of_replaced(Connection& backup, const std::string& table) {
  Strings columns;
  for (Rows rows = backup.query("SELECT name FROM pragma_table_info(?, 'replaced')", {table}); rows.next();)
    columns.push_back(rows.text(0));
  return columns;
}

// One service never gives an id to two activities.
bool replaced_is_of_another_service(Connection& backup) {
  return backup.number(R"(
    SELECT 1 FROM replaced.activity other JOIN main.activity saved USING (id)
      WHERE other.owner != saved.owner OR other.submitted != saved.submitted LIMIT 1)") != 0;
}

// Into temp.newer. What is left out went straight to the scheduler, where it is found again while it lasts.
void choose_newer_activities(Connection& backup, ActivityId last_saved) {
  backup.run("CREATE TEMP TABLE newer (id INTEGER PRIMARY KEY)");
  if (replaced_is_of_another_service(backup)) return;
  backup.run(R"(
    INSERT INTO newer SELECT id FROM replaced.activity other
      WHERE id > ? AND NOT EXISTS (SELECT 1 FROM main.activity WHERE scheduler_key = other.scheduler_key))",
             {last_saved});
  if (!contains(columns_of_replaced(backup, "activity"), "parent")) return;
  backup.run("DELETE FROM newer WHERE id IN (SELECT id FROM replaced.activity WHERE parent NOT IN newer)");
}

// The triggers count the copied activities, and add their runs to the totals.
NewerActivities copy_newer_activities(Connection& backup) {
  const ActivityId last_saved = last_id_in(backup, "main");
  choose_newer_activities(backup, last_saved);
  // If both histories have used a submit key, the key stands for the later job.
  backup.run(R"(
    UPDATE main.job SET submit_key = NULL
      WHERE submit_key IN (SELECT submit_key FROM replaced.job WHERE id IN newer))");
  for (const char* table :
       {"activity", "job", "label", "dependency", "handover", "job_size", "element_row"}) {
    const std::string columns = join(columns_of_replaced(backup, table), ", ");
    if (columns.empty()) continue;
    backup.run(fmt::format("INSERT INTO main.{0} ({1}) SELECT {1} FROM replaced.{0} WHERE id IN newer", table,
                           columns));
  }
  const std::int64_t forgotten = backup.number(R"(
    SELECT count(*) FROM replaced.activity other
      WHERE (id > ? OR submitted > (SELECT taken FROM main.backup))
        AND NOT EXISTS (SELECT 1 FROM main.activity WHERE id = other.id AND submitted = other.submitted))",
                                               {last_saved});
  return {.kept = backup.number("SELECT count(*) FROM newer"), .forgotten = forgotten};
}

// Files never come back and an ended job's files never grow, so a removal is true however old the replaced
// store is. An array whose elements were removed one by one shows only in its size.
void copy_removals(Connection& backup, const std::string& table) {
  if (!contains(columns_of_replaced(backup, table), "files")) return;
  backup.run(fmt::format(R"(
    UPDATE main.activity AS saved SET files = since.files, file_bytes = since.file_bytes FROM replaced.{} since
      WHERE (since.id, since.owner, since.submitted) = (saved.id, saved.owner, saved.submitted)
        AND saved.ended IS NOT NULL AND saved.files IS NOT ?1
        AND (since.files IN (?1, ?2, ?3) OR since.file_bytes < saved.file_bytes))",
                         table),
             {files::removed, files::removing, files::expired});
}

// A rerun that the restore keeps still mends its array. The owners' folders outlast a restore too.
void copy_reruns_and_owner_folders(Connection& backup) {
  if (!replaced_has_table(backup, "data_set") || replaced_is_of_another_service(backup)) return;
  backup.database().exec(R"(
    UPDATE main.activity AS saved SET rerun_as = since.rerun_as FROM replaced.activity since
      WHERE since.id = saved.id AND since.rerun_as IN newer;
    UPDATE main.service SET folder_secret = (SELECT folder_secret FROM replaced.service)
      WHERE NOT EXISTS (SELECT 1 FROM main.data_set) AND NOT EXISTS (SELECT 1 FROM main.input_cache);
    INSERT OR REPLACE INTO main.data_set SELECT * FROM replaced.data_set;
    INSERT OR REPLACE INTO main.input_cache SELECT * FROM replaced.input_cache)");
}

// A lost job's end is no knowledge: the job's folder may tell more. Any other end, and a cancel, are true
// however old the replaced store is.
void note_changes_since(Connection& backup, const char* table, bool is_current) {
  backup.run(fmt::format(R"(
    CREATE TABLE main.backup_since AS
      SELECT since.* FROM replaced.{} since JOIN main.activity saved USING (id, owner, submitted)
      WHERE saved.ended IS NULL AND since.reason IS NOT '{}'
        AND ({} OR since.ended IS NOT NULL OR since.cancel_requested))",
                         table, reason::lost, is_current));
}

// What an earlier restore was told leaves out the ends and cancels that that restore's own backup had.
void add_ends_in_earlier_backup(Connection& backup) {
  backup.run(fmt::format(R"(
    INSERT INTO main.backup_since SELECT {} FROM replaced.activity
      WHERE (id, owner, submitted) IN (SELECT id, owner, submitted FROM main.activity WHERE ended IS NULL)
        AND id NOT IN (SELECT id FROM main.backup_since)
        AND reason IS NOT ? AND (ended IS NOT NULL OR cancel_requested))",
                         join(columns_of_replaced(backup, "backup_since"), ", ")),
             {reason::lost});
}

}  // namespace

ActivityId last_id_in(Connection& connection, std::string_view store) {
  return connection.number(fmt::format("SELECT seq FROM {}.sqlite_sequence WHERE name = 'activity'", store));
}

NewerActivities take_from_replaced(Connection& backup) {
  // A restore that besd has not opened yet passes on what it was told.
  const bool is_repeated = replaced_has_table(backup, "backup_since");
  const bool is_current = is_repeated || replaced_is_current(backup);
  const NewerActivities newer = copy_newer_activities(backup);
  copy_reruns_and_owner_folders(backup);
  copy_removals(backup, "activity");
  copy_removals(backup, "backup_since");
  note_changes_since(backup, is_repeated ? "backup_since" : "activity", is_current);
  if (is_repeated) add_ends_in_earlier_backup(backup);
  return newer;
}

std::set<ActivityId> ids_accounted_for(Connection& backup) {
  std::set<ActivityId> ids;
  if (!backup.database().tableExists("backup_since")) return ids;
  for (Rows rows = backup.query("SELECT id FROM main.backup_since"); rows.next();) ids.insert(rows.number(0));
  return ids;
}

void drop_changes_since(Connection& backup) { backup.run("DROP TABLE IF EXISTS main.backup_since"); }

std::int64_t count_unaccounted_for(Connection& backup) {
  const std::int64_t unfinished = backup.number("SELECT count(*) FROM main.activity WHERE ended IS NULL");
  return unfinished - std::ssize(ids_accounted_for(backup));
}

void carry_over_changes(StoreWriter& store, Connection& connection) {
  const std::map<ActivityId, Activity> changes = read_changes_since(connection);
  // Backwards, so that an array comes after its elements.
  std::vector<ActivityId> unfinished;
  for (Rows rows = connection.query("SELECT id FROM activity WHERE ended IS NULL ORDER BY id DESC");
       rows.next();)
    unfinished.push_back(rows.number(0));

  for (const ActivityId id : unfinished) {
    const Activity before = store.activity(id).value();
    const auto since = changes.find(id);
    if (since == changes.end()) {
      update_with_array(store, held_for_review(before), before);
    } else if (before.is_array()) {
      update_with_array(store, carried_over_array(before, since->second), before);
    } else {
      update_with_array(store, since->second, before);
    }
  }
}

void update_with_array(StoreWriter& store, Activity after, const Activity& before) {
  after.change = before.change;
  if (after == before) return;
  store.update(after, before);
  const auto array = store.activity(after.parent.value_or(0));
  if (!array) return;
  Activity counted = *array;
  count_element(counted, &before, after, current_time());
  store.update(counted, *array);
}

}  // namespace besd
