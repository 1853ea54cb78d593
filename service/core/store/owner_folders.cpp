// What the store knows of each owner's folder: the data sets in it, and its cache of inputs.
#include "common/hmac.h"
#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"
#include "service/model/activity/refusal.h"

namespace besd {

namespace {

MaybeCount count_in_column(const Rows& row, int column) {
  return row.is_null(column) ? std::nullopt : MaybeCount(row.number(column));
}

SqlValue count_or_null(MaybeCount count) {
  return count ? SqlValue(static_cast<std::int64_t>(*count)) : SqlValue();
}

std::vector<DataSet> select_data_sets(Connection& connection, std::string_view condition,
                                      const SqlValues& values) {
  const std::string sql = fmt::format(
      "SELECT id, name, owner, account, state, bytes, files, used, owner_folder, "
      "(SELECT a.id FROM label l INDEXED BY label_by_value CROSS JOIN activity a ON a.id = l.id "
      "WHERE l.kind = {} AND l.value = d.id AND a.owner = d.owner AND a.account = d.account AND a.ended IS "
      "NULL) "
      "FROM data_set d WHERE {} ORDER BY used DESC",
      int{data_label}, condition);
  std::vector<DataSet> sets;
  for (Rows row = connection.query(sql, values); row.next();) {
    sets.push_back({.id = row.text(0),
                    .name = row.text(1),
                    .owner = Owner::from_key(row.text(2)),
                    .account = row.text(3),
                    .state = row.text(4),
                    .bytes = count_in_column(row, 5),
                    .files = count_in_column(row, 6),
                    .used = from_milliseconds(row.number(7)),
                    .needed_by = count_in_column(row, 9),
                    .owner_folder = row.text(8)});
  }
  return sets;
}

std::vector<InputCache> select_caches(Connection& connection, const std::string& condition,
                                      const SqlValue& value) {
  std::vector<InputCache> caches;
  const std::string sql =
      "SELECT owner_folder, owner, account, due, bytes FROM input_cache WHERE " + condition;
  for (Rows row = connection.query(sql, {value}); row.next();) {
    caches.push_back({row.text(0), Owner::from_key(row.text(1)), row.text(2),
                      from_milliseconds(row.number(3)), count_in_column(row, 4)});
  }
  return caches;
}

}  // namespace

std::string StoreReader::owner_folder(const std::string& jobs_folder, const Owner& owner,
                                      const std::string& account) const {
  Rows secret = connection().query("SELECT folder_secret FROM service");
  secret.next();
  return jobs_folder + "/owner-" + hmac_hex(secret.text(0), owner.key() + "\n" + account).substr(0, 32);
}

std::optional<DataSet> StoreReader::data_set(const std::string& owner_folder, const std::string& id) const {
  const auto sets = select_data_sets(connection(), "owner_folder = ? AND id = ?", {owner_folder, id});
  return sets.empty() ? std::nullopt : std::optional(sets.front());
}

std::vector<DataSet> StoreReader::data_sets(const std::optional<Owner>& owner) const {
  if (!owner) return select_data_sets(connection(), "true", {});
  return select_data_sets(connection(), "owner = ?", {owner->key()});
}

std::vector<DataSet> StoreReader::data_unused_since(Time time) const {
  return select_data_sets(connection(), "used < ?", {to_milliseconds(time)});
}

std::vector<InputCache> StoreReader::caches_of(const Owner& owner) const {
  return select_caches(connection(), "owner = ?", owner.key());
}

std::vector<InputCache> StoreReader::caches_due(Time now) const {
  return select_caches(connection(), "due <= ?", to_milliseconds(now));
}

// Checked in the commit, since a removal may have begun after the submit was admitted.
void StoreWriter::require_data(const JobSpec& spec) const {
  for (const DataLink& link : spec.data) {
    const auto set = data_set(spec.owner_folder, link.id);
    if (set && set->state == data_state::removing)
      refuse(Refusal::invalid, Refusal::conflict,
             "the data {} is being removed; finish that with bes data rm {}, and submit the job again",
             in_quotes(link.name), link.id);
    if (spec.awaited_manifest.empty() && (!set || set->state != data_state::ready))
      refuse(Refusal::invalid, Refusal::conflict,
             "the cluster does not have your data {} with the id {}; send it again with --data",
             in_quotes(link.name), link.id);
  }
}

// A set has its row before it has any file, so that no file is ever left without one.
void StoreWriter::note_use_of_data(const Job& job) {
  const Activity& activity = job.activity;
  for (const DataLink& link : job.spec.data) {
    DataSet set = data_set(job.spec.owner_folder, link.id)
                      .value_or(DataSet{.id = link.id,
                                        .name = Path(link.path).filename(),
                                        .owner = activity.owner,
                                        .account = activity.account,
                                        .state = data_state::arriving,
                                        .owner_folder = job.spec.owner_folder});
    set.used = activity.submitted;
    save_data_set(set);
    add_labels(activity.id, data_label, {link.id});
  }
  // A folder or a pattern of an earlier job's may bring its links to data.
  for (const Handover& handover : job.spec.handovers) {
    if (handover.pattern.empty()) continue;
    connection().run(
        "INSERT OR IGNORE INTO label SELECT ?1, kind, value FROM label WHERE kind = ?2 AND id = "
        "(SELECT coalesce(parent, id) FROM activity WHERE id = ?3)",
        {activity.id, std::int64_t{data_label}, handover.from});
  }
}

void StoreWriter::save_data_set(const DataSet& set) {
  connection().run("INSERT OR REPLACE INTO data_set VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
                   {set.owner_folder, set.id, set.owner.key(), set.account, set.name, set.state,
                    count_or_null(set.bytes), count_or_null(set.files), to_milliseconds(set.used)});
}

void StoreWriter::remove_data_set(const DataSet& set) {
  connection().run("DELETE FROM data_set WHERE owner_folder = ? AND id = ?", {set.owner_folder, set.id});
}

void StoreWriter::save_cache(const InputCache& cache) {
  connection().run("INSERT OR REPLACE INTO input_cache VALUES (?, ?, ?, ?, ?)",
                   {cache.owner_folder, cache.owner.key(), cache.account, to_milliseconds(cache.due),
                    count_or_null(cache.bytes)});
}

void StoreWriter::remove_cache(const InputCache& cache) {
  connection().run("DELETE FROM input_cache WHERE owner_folder = ?", {cache.owner_folder});
}

}  // namespace besd
