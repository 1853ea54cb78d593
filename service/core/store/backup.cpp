#include "service/core/store/backup.h"

#include <SQLiteCpp/Transaction.h>
#include <fcntl.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/draft.h"
#include "common/failure.h"
#include "common/log.h"
#include "service/core/store/carry_over.h"
#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/schema.h"
#include "service/core/store/store.h"
#include "service/model/activity/lifecycle.h"

namespace besd {

namespace {

// last_id is the highest id that the replaced store gave out.
constexpr const char* backup_tables = R"(
CREATE TABLE IF NOT EXISTS backup (taken INTEGER, last_id INTEGER);
CREATE TABLE IF NOT EXISTS backup_file (name TEXT PRIMARY KEY, content BLOB);
CREATE TABLE IF NOT EXISTS backup_folder (path TEXT PRIMARY KEY, stamp TEXT);
)";

std::string first_text(Connection& connection, const std::string& sql, const SqlValues& values = {}) {
  Rows row = connection.query(sql, values);
  return row.next() ? row.text(0) : "";
}

std::string stamp_of_folder(const Path& folder) {
  std::error_code missing;
  const Path real = std::filesystem::canonical(folder, missing);
  return missing ? "" : birth_stamp(real);
}

// A plain copy of a store does not say when it was taken. The copy cannot be older than the last submit in
// it.
void provide_backup_tables(Connection& connection) {
  connection.database().exec(backup_tables);
  if (connection.number("SELECT count(*) FROM backup") > 0) return;
  connection.run("INSERT INTO backup (taken) SELECT max(last_submitted) FROM span");
}

void fill_backup(Connection& backup, Time taken, const SavedFiles& files) {
  backup.run("BEGIN");
  // A store that was restored, and has not been opened since, is still as old as its own backup.
  const bool is_older_backup = backup.database().tableExists("backup");
  provide_backup_tables(backup);
  drop_changes_since(backup);
  if (!is_older_backup) backup.run("UPDATE backup SET taken = ?", {to_milliseconds(taken)});
  for (const auto& [name, content] : files)
    backup.run("INSERT OR REPLACE INTO backup_file VALUES (?, CAST(? AS BLOB))", {name, content});
  Strings folders;
  for (Rows rows =
           backup.query("SELECT DISTINCT jobs_folder FROM activity JOIN job USING (id) WHERE ended IS NULL");
       rows.next();)
    folders.push_back(rows.text(0));
  for (const auto& folder : folders)
    backup.run("INSERT OR IGNORE INTO backup_folder VALUES (?, ?)", {folder, stamp_of_folder(folder)});
  backup.run("COMMIT");
}

std::optional<NewerActivities> learn_from_replaced(Connection& backup, const Path& store) {
  if (!std::filesystem::exists(store)) return std::nullopt;
  try {
    if (find_damage(store)) return std::nullopt;
    const size_t format = format_of_store(store);
    const bool is_known_format = format <= store_migrations().size();
    // So that the backup has a place for all that the store knows.
    const size_t own_format = backup.number("PRAGMA user_version");
    if (is_known_format && own_format < format) migrate(backup, store_migrations().first(format), own_format);

    backup.run("ATTACH ? AS replaced", {store.string()});
    backup.run("UPDATE main.backup SET last_id = max(coalesce(last_id, 0), ?)",
               {last_id_in(backup, "replaced")});
    if (!is_known_format) return std::nullopt;
    SQLite::Transaction transaction(backup.database());
    const NewerActivities newer = take_from_replaced(backup);
    transaction.commit();
    return newer;
  } catch (const std::runtime_error&) {
    return std::nullopt;  // The store is unreadable, which may be the reason for the restore.
  }
}

// Even the replaced store may be an old copy, so one id is skipped for each millisecond since the backup. No
// site submits that fast for long, and a later restore of the same backup starts higher still.
void skip_used_ids(Connection& connection, Duration age) {
  constexpr std::int64_t skipped_if_age_is_unknown = 1'000'000'000;
  std::int64_t last_id = last_id_in(connection, "main");
  last_id += age > 0ms ? age / 1ms : skipped_if_age_is_unknown;
  last_id = std::max(last_id, connection.number("SELECT last_id FROM backup"));
  connection.run("DELETE FROM sqlite_sequence WHERE name = 'activity'");
  connection.run("INSERT INTO sqlite_sequence VALUES ('activity', ?)", {last_id});
}

}  // namespace

void write_backup(const Path& store, const SavedFiles& files, const Path& backup) {
  if (std::filesystem::exists(backup)) fail("{} exists; remove it, or choose another name", backup.string());
  const Path draft = Draft::path_for(backup, random_hex());
  const Time taken = current_time();
  back_up_store(store, draft);
  try {
    Connection copy(draft, SQLite::OPEN_READWRITE);
    fill_backup(copy, taken, files);
    std::filesystem::rename(draft, backup);
  } catch (const std::exception& error) {
    std::filesystem::remove(draft);
    fail("the backup to {} failed: {}", backup.string(), error.what());
  }
  sync_folder(draft.parent_path());
}

RestoreCounts prepare_restore(const Path& copy, const Path& store) {
  require_usable_store(copy);
  Connection backup(copy, SQLite::OPEN_READWRITE);
  // A plain copy of a store has a write-ahead log, which would not follow the copy to its new name.
  backup.run("PRAGMA journal_mode = DELETE");
  provide_backup_tables(backup);
  drop_changes_since(backup);
  const auto newer = learn_from_replaced(backup, store);
  return {count_unaccounted_for(backup), newer};
}

SavedState saved_state_in(const Path& copy) {
  Connection backup(copy, SQLite::OPEN_READONLY);
  SavedState saved{.taken = from_milliseconds(backup.number("SELECT taken FROM backup"))};
  for (Rows rows = backup.query("SELECT name, content FROM backup_file"); rows.next();)
    saved.files[rows.text(0)] = rows.text(1);
  return saved;
}

bool StoreWriter::finish_restore(Duration activities_kept_for) {
  const bool is_backup = epoch().empty() || connection().database().tableExists("backup");
  if (!is_backup) return false;

  begin();
  provide_backup_tables(connection());
  const std::int64_t taken = connection().number("SELECT taken FROM backup");
  const Duration age = taken > 0 ? current_time() - from_milliseconds(taken) : 0ms;
  skip_used_ids(connection(), age);
  carry_over_changes(*this, connection());
  give_up_untraceable_jobs(activities_kept_for > 0ms && age > activities_kept_for);
  recount_mended_arrays();
  drop_changes_since(connection());
  // The keys have their own files, and must not linger in the store's free pages.
  connection().database().exec(
      "PRAGMA secure_delete = ON; DROP TABLE backup; DROP TABLE backup_file; DROP TABLE backup_folder");
  connection().run("UPDATE service SET epoch = ?", {random_hex()});
  commit();
  log_warning("the store has been restored from a backup, and now has the epoch {}; new ids start at {}",
              epoch(), last_id_in(connection(), "main") + 1);
  return true;
}

// A job that was waiting may have run since, unless the replaced store says otherwise. The job's folder would
// show such a run, unless the folder is lost too, or has had time to expire. A job that a scheduler has is
// left to the tracker, which never runs a job twice.
void StoreWriter::give_up_untraceable_jobs(bool may_be_expired) {
  std::vector<std::pair<ActivityId, std::string>> waiting;
  for (Rows rows = connection().query(
           "SELECT a.id, jobs_folder FROM activity a JOIN job ON job.id = ifnull(parent, a.id) "
           "WHERE phase IN (?, ?, ?, ?) AND local_id IS NULL ORDER BY a.id",
           {stored_code(Phase::awaiting_files), stored_code(Phase::awaiting_others),
            stored_code(Phase::staging_in), stored_code(Phase::queued)});
       rows.next();)
    waiting.emplace_back(rows.number(0), rows.text(1));

  const std::set<ActivityId> accounted_for = ids_accounted_for(connection());
  const Ending lost = Ending::failed(
      reason::lost,
      "the store was restored from a backup, and no folder is left to show whether the job has run since");
  for (const auto& [id, folder] : waiting) {
    if (accounted_for.contains(id)) continue;
    const std::string then =
        first_text(connection(), "SELECT stamp FROM backup_folder WHERE path = ?", {folder});
    if (!may_be_expired && !then.empty() && then == stamp_of_folder(folder)) continue;
    const Activity before = activity(id).value();
    Activity after = before;
    // Only the event that ends the activity's present phase has any effect.
    for (const Event::Kind kind : {Event::awaited, Event::unblocked, Event::staged_in, Event::exited})
      apply(after, {kind, current_time(), lost});
    update_with_array(*this, std::move(after), before);
  }
}

}  // namespace besd
