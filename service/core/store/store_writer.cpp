// Every change to the store. The triggers of migrations.cpp keep the counts and the bounds.
#include <fmt/format.h>

#include "common/json.h"
#include "dynattrs/model/hostlist.h"
#include "service/core/store/activity_row.h"
#include "service/core/store/codes.h"
#include "service/core/store/store.h"
#include "service/model/activity/log_names.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

// An owner's key holds no line end, so two owners' submit keys cannot collide.

// These sizes include the indexes. A text that is searched for is also in an index, and so counts twice.
constexpr size_t bytes_of_a_row = 500;
constexpr size_t bytes_of_a_label = 50;

size_t size_of_labels(const Strings& values) {
  size_t bytes = 0;
  for (const auto& value : values) bytes += bytes_of_a_label + 2 * value.size();
  return bytes;
}

// The labels for those logs of a job that went straight to the scheduler which another job may write too.
Strings listed_logs_of(const Activity& activity) {
  Strings labels;
  for (const std::string& log : {activity.listed.output, activity.listed.error}) {
    const bool is_named_after_job = log.ends_with(fmt::format("/slurm-{}.out", activity.local_id));
    if (!log.empty() && log != "/dev/null" && !is_named_after_job)
      labels.push_back(activity.account + "\n" + log);
  }
  return labels;
}

}  // namespace

// Checked in the commit, since a removal may have begun after the submit was admitted.
void require_sources(const StoreReader& store, const JobSpec& spec) {
  for (const Handover& handover : spec.handovers) {
    const auto source = store.activity(handover.from);
    if (!source) refuse(Refusal::unknown_activity, "job {} has expired", handover.from);
    const bool is_of_arrays_inputs = handover.pattern.empty() && source->parent;
    const Activity holder = is_of_arrays_inputs ? store.activity(*source->parent).value_or(*source) : *source;
    // The runner finds out whether each input has been sent anew, or is still among its user's files.
    const bool may_have_all = !spec.awaited_files.empty() || !handover.working_directory.empty();
    if (handover.pattern.empty() && holder.files == files::removed && may_have_all) continue;
    if (holder.files_are_gone())
      refuse(Refusal::invalid, Refusal::conflict, "{}, and this job needs them", why_files_are_gone(holder));
  }
}

std::int64_t size_in_store(const Job& job, const SubmittedForm& form) {
  const Activity& activity = job.activity;
  const JobSpec& spec = job.spec;
  const size_t row = bytes_of_a_row + size_of_labels({activity.name, activity.project, activity.project});
  const size_t rows = row * (1 + activity.elements.all.value_or(0)) + form.row_bytes;
  const size_t texts = encode(spec).size() + form.document.text.size() + 2 * form.key.size();
  // An awaited file gets a label for its name and another for its digest.
  const size_t arrivals =
      size_of_labels(spec.awaited_files) + spec.awaited_files.size() * 4 * bytes_of_a_label;
  const size_t relations = bytes_of_a_label * (spec.dependencies.size() + spec.handovers.size());
  const size_t labels = 2 * size_of_labels(spec.projects) + size_of_labels(shared_log_names(job));
  return static_cast<std::int64_t>(rows + texts + arrivals + relations + labels);
}

StoreWriter::StoreWriter(std::unique_ptr<Connection> to_store, const Store* store)
    : StoreReader(std::move(to_store)), store_(store) {
  SQLite::Database& database = connection().database();
  database.exec("PRAGMA journal_mode = WAL");
  database.exec("PRAGMA synchronous = FULL");  // An acknowledged job must survive a power cut.
  database.exec(fmt::format("PRAGMA journal_size_limit = {}", longest_log));
  database.exec("PRAGMA cache_size = -16384");
}

void StoreWriter::begin() {
  connection().run("BEGIN IMMEDIATE");
  changes_at_begin_ = connection().database().getTotalChanges();
}

bool StoreWriter::commit() {
  connection().run("COMMIT");
  if (store_ != nullptr) keep_log_short();
  return connection().database().getTotalChanges() != changes_at_begin_;
}

// The log starts again only at a moment when nobody is reading the log, which under load may never come by
// itself.
void StoreWriter::keep_log_short() {
  // On a full disk the same few blocks must serve every commit.
  if (is_short_of_space()) connection().database().tryExec("PRAGMA wal_checkpoint(PASSIVE)");
  const std::int64_t size = store_->space().log_size();
  if (size <= longest_log) log_cut_at_ = longest_log;
  if (size <= log_cut_at_) return;
  store_->end_lasting_views();
  SQLite::Database& database = connection().database();
  database.setBusyTimeout(250);
  database.tryExec("PRAGMA wal_checkpoint(RESTART)");
  database.setBusyTimeout(busy_timeout_milliseconds);
  // A reader that we cannot end, such as a backup, must not hold up every commit.
  log_cut_at_ = size + longest_log / 2;
}

bool StoreWriter::draw_on_reserve() {
  if (store_ == nullptr || !store_->space().draw()) return false;
  connection().database().tryExec("PRAGMA wal_checkpoint(PASSIVE)");
  return true;
}

bool StoreWriter::is_short_of_space() const { return store_ != nullptr && store_->space().is_short(); }

void StoreWriter::roll_back() {
  // SQLite rolls back by itself after some errors, and then the ROLLBACK has nothing to do.
  connection().database().tryExec("ROLLBACK");
  // Lets the log start again from its beginning, in space that the log already has.
  connection().database().tryExec("PRAGMA wal_checkpoint(PASSIVE)");
}

void StoreWriter::insert(Activity& activity) {
  static const std::string sql =
      fmt::format("INSERT INTO activity ({}) VALUES ({})", join(activity_columns(), ", "),
                  placeholders(activity_columns().size()));
  activity.change = last_change() + 1;
  SqlValues values = activity_values(activity);
  values.front() = {};  // SQLite chooses the id.
  connection().run(sql, values);
  activity.id = connection().database().getLastInsertRowid();
  if (!activity.project.empty()) add_labels(activity.id, project_label, {activity.project});
  add_labels(activity.id, node_label, expand_hostlist(activity.nodes));
  add_labels(activity.id, log_label, listed_logs_of(activity));
}

void StoreWriter::insert(Job& job, const SubmittedForm& form) {
  require_sources(*this, job.spec);
  require_data(job.spec);
  insert(job.activity);
  note_use_of_data(job);
  add_size(job.activity, size_in_store(job, form));
  const Strings& projects = job.spec.projects;
  add_projects(job.activity.id, projects);
  if (job.activity.is_array() && !job.spec.is_swept && projects.size() > 1)
    add_labels(job.activity.id, elements_project_label, {projects.begin() + 1, projects.end()});
  for (const auto& log : shared_log_names(job))
    add_labels(job.activity.id, log_label, {job.activity.account + "\n" + log});
  for (const Handover& handover : job.spec.handovers)
    connection().run("INSERT OR IGNORE INTO handover VALUES (?, ?)", {job.activity.id, handover.from});
  if (!form.input_digest.empty()) add_labels(job.activity.id, input_digest_label, {form.input_digest});
  const SqlValue key = form.key.empty() ? SqlValue() : stored_submit_key(job.activity.owner, form.key);
  connection().run(
      "INSERT INTO job (id, token, jobs_folder, submit_key, digest, spec, document, media_type) "
      "VALUES (?, ?, ?, ?, ?, CAST(? AS BLOB), ?, ?)",
      {job.activity.id, job.tag, job.jobs_folder, key, or_null(form.digest), encode(job.spec),
       form.document.text, form.document.media_type});
  for (const Dependency& dependency : job.dependencies) {
    connection().run(
        "INSERT INTO dependency (id, after_id, must_finish) VALUES (?, ?, ?) "
        "ON CONFLICT DO UPDATE SET must_finish = max(must_finish, excluded.must_finish)",
        {job.activity.id, dependency.after, dependency.must_finish ? 1 : 0});
  }
}

// Only the columns that differ are set, which spares the indexes of the other columns.
void StoreWriter::update(Activity& activity, const Activity& before) {
  activity.change = last_change() + 1;
  const SqlValues old_values = activity_values(before);
  SqlValues new_values = activity_values(activity);
  Strings assignments;
  SqlValues values;
  for (size_t column = 0; column < new_values.size(); ++column) {
    if (new_values[column] == old_values[column]) continue;
    assignments.push_back(activity_columns()[column] + " = ?");
    values.push_back(std::move(new_values[column]));
  }
  values.emplace_back(activity.id);
  connection().run("UPDATE activity SET " + join(assignments, ", ") + " WHERE id = ?", values);
  if (activity.project != before.project && !activity.project.empty())
    add_labels(activity.id, project_label, {activity.project});
  if (activity.nodes != before.nodes) add_labels(activity.id, node_label, expand_hostlist(activity.nodes));
  if (activity.listed != before.listed) add_labels(activity.id, log_label, listed_logs_of(activity));
}

void StoreWriter::replace_description(ActivityId id, const std::string& encoded_spec) {
  connection().run("UPDATE job SET spec = CAST(? AS BLOB) WHERE id = ?", {encoded_spec, id});
}

void StoreWriter::replace_document(ActivityId id, const std::string& text) {
  connection().run("UPDATE job SET document = ? WHERE id = ?", {text, id});
}

void StoreWriter::describe_element(const Job& element, const std::string& encoded_spec) {
  connection().run(
      "INSERT INTO job (id, token, jobs_folder, spec, document) VALUES (?, ?, ?, CAST(? AS BLOB), '')",
      {element.activity.id, element.tag, element.jobs_folder, encoded_spec});
  add_size(element.activity, size_in_store(encoded_spec));
}

void StoreWriter::add_row(ActivityId element, const Variables& variables) {
  connection().run("INSERT INTO element_row VALUES (?, CAST(? AS BLOB))", {element, pack(variables)});
}

void StoreWriter::add_size(const Activity& activity, std::int64_t bytes) {
  connection().run("INSERT INTO job_size VALUES (?, ?, ?)", {activity.id, activity.owner.key(), bytes});
}

void StoreWriter::add_projects(ActivityId id, const Strings& projects) {
  add_labels(id, project_label, projects);
}

void StoreWriter::remove_dependency(ActivityId id, ActivityId after) {
  connection().run("DELETE FROM dependency WHERE id = ? AND after_id = ?", {id, after});
}

void StoreWriter::remove(ActivityId id) { connection().run("DELETE FROM activity WHERE id = ?", {id}); }

void StoreWriter::note_arrival(ActivityId id, const std::string& file, const std::string& last_piece_digest) {
  add_labels(id, arrived_label, {file});
  add_labels(id, last_piece_label, {last_piece_digest});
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

std::string StoreReader::submit_key_of(const Activity& activity) const {
  Rows rows =
      connection().query("SELECT submit_key FROM job WHERE id = ? AND submit_key IS NOT NULL", {activity.id});
  return rows.next() ? rows.text(0).substr(stored_submit_key(activity.owner, "").size()) : "";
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

std::optional<Activity> StoreWriter::activity_with_tag(const std::string& tag,
                                                       const std::string& account) const {
  if (tag.empty()) return std::nullopt;
  const char* sql = "SELECT id FROM job JOIN activity USING (id) WHERE token = ? AND account = ?";
  return activity(connection().number(sql, {array_tag_in(tag), account}));
}

void StoreWriter::add_labels(ActivityId id, int kind, const Strings& values) {
  for (const auto& value : values)
    connection().run("INSERT OR IGNORE INTO label VALUES (?, ?, ?)", {id, kind, value});
}

}  // namespace besd
