#include "dynattrs/model/hostlist.h"
#include "service/core/store/connection.h"
#include "service/core/store/labels.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

constexpr std::string_view changing_columns =
    "(change, state, phase, cancel_requested, started, ended, exit_code, reason, reason_text, nodes, "
    "local_id, "
    "scheduler_key, processors, wall_time, user_time, system_time, peak_memory";

SqlValues changing_values(const Activity& a) {
  return {a.change,
          static_cast<int>(a.state),
          static_cast<int>(a.phase),
          a.cancel_requested ? 1 : 0,
          or_null(a.started),
          or_null(a.ended),
          or_null(a.exit_code),
          or_null(a.reason.code),
          or_null(a.reason.text),
          or_null(a.nodes),
          or_null(a.local_id),
          or_null(a.scheduler_key),
          or_null(a.usage.processors),
          or_null(a.usage.wall_time),
          or_null(a.usage.user_time),
          or_null(a.usage.system_time),
          or_null(a.usage.peak_memory_bytes)};
}

// An owner's key holds no line end, so two owners' submit keys cannot collide.
std::string stored_submit_key(const Owner& owner, const std::string& key) { return owner.key() + "\n" + key; }

}  // namespace

StoreWriter::StoreWriter(const Path& file)
    : StoreReader(std::make_unique<Connection>(file, SQLite::OPEN_READWRITE)) {
  // FULL, because an acknowledged job must survive a power cut.
  connection().database().exec(
      "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 67108864; PRAGMA "
      "cache_size = -16384");
  last_change();
}

void StoreWriter::begin() {
  connection().run("BEGIN IMMEDIATE");
  changes_at_begin_ = connection().database().getTotalChanges();
}

bool StoreWriter::commit() {
  connection().run("COMMIT");
  return connection().database().getTotalChanges() != changes_at_begin_;
}

void StoreWriter::roll_back() {
  // SQLite rolls back by itself after some errors, and then this has nothing to do.
  connection().database().tryExec("ROLLBACK");
  // Lets the log start again from its beginning, in space that it already has.
  connection().database().tryExec("PRAGMA wal_checkpoint(PASSIVE)");
}

void StoreWriter::insert(Activity& activity) {
  static const std::string sql = "INSERT INTO activity " + std::string(changing_columns) +
                                 ", owner, account, name, project, steps, submitted) VALUES "
                                 "(?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?, ?,?,?,?,?,?)";
  activity.change = last_change() + 1;
  SqlValues values = changing_values(activity);
  values.insert(values.end(), {activity.owner.key(), activity.account, or_null(activity.name),
                               or_null(activity.project), activity.steps, activity.submitted});
  connection().run(sql, values);
  activity.id = connection().database().getLastInsertRowid();
  if (!activity.project.empty()) add_labels(activity.id, project_label, {activity.project});
  add_labels(activity.id, node_label, expand_hostlist(activity.nodes));
}

void StoreWriter::insert(Job& job, const SubmittedForm& form) {
  insert(job.activity);
  add_labels(job.activity.id, project_label, job.spec.projects);
  const SqlValue key = form.key.empty() ? SqlValue() : stored_submit_key(job.activity.owner, form.key);
  connection().run("INSERT INTO job VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB), ?)",
                   {job.activity.id, job.token, job.jobs_folder, key, or_null(form.digest), encode(job.spec),
                    form.document});
}

void StoreWriter::update(Activity& activity, const Activity& before) {
  static const std::string sql = "UPDATE activity SET " + std::string(changing_columns) +
                                 ") = (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?) WHERE id = ?";
  activity.change = last_change() + 1;
  SqlValues values = changing_values(activity);
  values.emplace_back(activity.id);
  connection().run(sql, values);
  if (activity.nodes != before.nodes) add_labels(activity.id, node_label, expand_hostlist(activity.nodes));
}

void StoreWriter::remove(ActivityId id) { connection().run("DELETE FROM activity WHERE id = ?", {id}); }

void StoreWriter::note_arrival(ActivityId id, const std::string& file) {
  add_labels(id, arrived_label, {file});
}

void StoreWriter::set_accepting(bool accepting) {
  connection().run("UPDATE service SET accepting = ?", {accepting ? 1 : 0});
}

void StoreWriter::touch() { connection().run("UPDATE service SET change = change + 1"); }

void StoreWriter::save_inventory(const StoredInventory& stored) {
  if (stored.inventory.empty()) {
    connection().run("DELETE FROM node WHERE name = ? AND source = ?", {stored.node, stored.source});
  } else {
    connection().run("INSERT OR REPLACE INTO node VALUES (?, ?, ?)",
                     {stored.node, stored.source, stored.inventory});
  }
}

std::optional<std::pair<ActivityId, std::string>> StoreReader::find_submit_key(const Owner& owner,
                                                                               const std::string& key) const {
  Rows row =
      connection().query("SELECT id, digest FROM job WHERE submit_key = ?", {stored_submit_key(owner, key)});
  if (!row.next()) return std::nullopt;
  return std::pair(row.number(0), row.text(1));
}

bool StoreWriter::knows_scheduler_key(const std::string& key) const {
  return connection().number("SELECT 1 FROM activity WHERE scheduler_key = ?", {key}) != 0;
}

void StoreWriter::add_labels(ActivityId id, int kind, const Strings& values) {
  for (const auto& value : values)
    connection().run("INSERT OR IGNORE INTO label VALUES (?, ?, ?)", {id, kind, value});
}

}  // namespace besd
