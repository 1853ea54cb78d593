#include "service/core/store/carry_over.h"

#include <set>

#include <fmt/core.h>

#include "service/core/store/activity_row.h"
#include "service/core/store/schema.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

namespace {

bool replaced_has_table(Connection& backup, const std::string& table) {
  return backup.number("SELECT 1 FROM replaced.sqlite_master WHERE name = ?", {table}) != 0;
}

// Otherwise it is older than the backup, or is a backup itself.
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

// besd never submits a job that went straight to the scheduler, so a restore cannot revive one.
Activity held_for_review(Activity activity) {
  if (!is_waiting(activity) || activity.owner.kind == Owner::Kind::account) return activity;
  activity.held = true;
  // In an earlier phase it still waits for something else, and a release would not change its reason back.
  if (activity.phase != Phase::queued) return activity;
  activity.reason = {reason::waiting,
                     "held after a restore from a backup, since it may have been cancelled; release it or "
                     "cancel it"};
  return activity;
}

}  // namespace

// A lost job's end is no knowledge: its folder may tell more. Any other end, and a cancel, are true however
// old the replaced store is.
void note_changes_since(Connection& backup) {
  if (backup.number("PRAGMA replaced.user_version") > std::ssize(store_migrations())) return;
  // A restore that besd has not opened yet passes on what it was told.
  const bool is_repeated = replaced_has_table(backup, "backup_since");
  const bool is_current = is_repeated || replaced_is_current(backup);
  backup.run(fmt::format(R"(
    CREATE TABLE main.backup_since AS
      SELECT since.* FROM replaced.{} since JOIN main.activity saved USING (id, owner, submitted)
      WHERE saved.ended IS NULL AND since.reason IS NOT '{}'
        AND ({} OR since.ended IS NOT NULL OR since.cancel_requested))",
                         is_repeated ? "backup_since" : "activity", reason::lost, is_current));
}

void drop_changes_since(Connection& backup) { backup.run("DROP TABLE IF EXISTS main.backup_since"); }

std::int64_t count_unaccounted_for(Connection& backup) {
  const std::int64_t unfinished = backup.number("SELECT count(*) FROM main.activity WHERE ended IS NULL");
  if (!backup.database().tableExists("backup_since")) return unfinished;
  return unfinished - backup.number("SELECT count(*) FROM main.backup_since");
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
  drop_changes_since(connection);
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
