// The runs from which totals are made. The triggers of migrations.cpp write each run, in the commit that ends
// the run. What the scheduler's accounting says of a run comes later, through save_run().
#include <fmt/format.h>

#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

// As run_in() reads them.
const std::string run_columns =
    "run.id, payer, started, ended, processors, usable_processors, gpus, memory, allocated_time, wait, "
    "processor_time, processors_measured_for, gpu_time, gpus_measured_for, peak_memory, memory_measured_for";
constexpr int run_column_count = 16;
constexpr const char* payer_columns = "account, owner, project, in_partition, qos, gpu_model";

std::optional<std::int64_t> number_in(const Rows& row, int column) {
  const std::int64_t number = row.number(column);
  if (number == 0 && row.is_null(column)) return std::nullopt;
  return number;
}

// From an amount and, in the next column, the time measured.
std::optional<Measured> measured_in(const Rows& row, int column) {
  const Duration measured_for(row.number(column + 1));
  if (measured_for <= 0ms) return std::nullopt;
  return Measured{row.number(column), measured_for};
}

Run run_in(const Rows& row) {
  Run run{.started = from_milliseconds(row.number(2)),
          .ended = from_milliseconds(row.number(3)),
          .processors = row.number(4),
          .gpus = number_in(row, 6),
          .memory_bytes = number_in(row, 7),
          .allocated_time = Duration(row.number(8)),
          .processor_time = measured_in(row, 10),
          .peak_memory = measured_in(row, 14)};
  run.usable_processors = number_in(row, 5).value_or(run.processors);
  if (const auto wait = number_in(row, 9)) run.wait = Duration(*wait);
  if (run.gpus > 0) run.gpu_time = measured_in(row, 12);
  return run;
}

Payer payer_in(const Rows& row, int first) {
  return {row.text(first),     row.text(first + 1), row.text(first + 2),
          row.text(first + 3), row.text(first + 4), row.text(first + 5)};
}

std::vector<StoredRun> runs_where(Connection& connection, const char* condition, const SqlValues& values) {
  const std::string sql = fmt::format(
      "SELECT {}, local_id, is_recorded, {} FROM run INDEXED BY run_by_local_id "
      "CROSS JOIN payer ON payer.id = run.payer WHERE {} ORDER BY ended",
      run_columns, payer_columns, condition);
  std::vector<StoredRun> runs;
  for (Rows rows = connection.query(sql, values); rows.next();) {
    runs.push_back({rows.number(0), payer_in(rows, run_column_count + 2), run_in(rows),
                    rows.text(run_column_count), rows.number(run_column_count + 1) != 0});
  }
  return runs;
}

SqlValue number_or_null(std::optional<std::int64_t> number) {
  return number ? SqlValue(*number) : SqlValue();
}

std::int64_t id_of_payer(Connection& connection, const Payer& payer) {
  static const std::string find =
      fmt::format("SELECT id FROM payer WHERE ({}) = (?, ?, ?, ?, ?, ?)", payer_columns);
  const SqlValues values{payer.account,   payer.owner_key,          payer.project,
                         payer.partition, payer.quality_of_service, payer.gpu_model};
  if (const std::int64_t known = connection.number(find, values)) return known;
  connection.run(fmt::format("INSERT INTO payer ({}) VALUES (?, ?, ?, ?, ?, ?)", payer_columns), values);
  return connection.database().getLastInsertRowid();
}

}  // namespace

std::map<std::int64_t, Payer> StoreReader::payers() const {
  std::map<std::int64_t, Payer> all;
  for (Rows rows = connection().query(fmt::format("SELECT id, {} FROM payer", payer_columns)); rows.next();)
    all[rows.number(0)] = payer_in(rows, 1);
  return all;
}

void StoreReader::for_each_ended_run(
    Period period, const std::function<void(ActivityId, std::int64_t, const Run&)>& visit) const {
  Rows rows = connection().query(
      "SELECT " + run_columns +
          " FROM run WHERE ended BETWEEN ?1 AND ?2 + (SELECT longest_run FROM service) AND started < ?2",
      {to_milliseconds(period.since), to_milliseconds(period.until)});
  while (rows.next()) visit(rows.number(0), rows.number(1), run_in(rows));
}

// After an outage, the accounting may tell of a run's end before the tracker does.
void StoreReader::for_each_running(
    Time now, const std::function<void(ActivityId, const Payer&, const Run&)>& visit) const {
  Rows rows = connection().query(
      fmt::format("SELECT id, started, processors, gpus, memory, ifnull(queued, submitted), {} "
                  "FROM activity a INDEXED BY activity_by_state WHERE state = ? AND phase = ? AND started IS "
                  "NOT NULL "
                  "AND NOT EXISTS (SELECT 1 FROM run WHERE local_id = a.local_id AND id = a.id AND ended > "
                  "a.started)",
                  payer_columns),
      {stored_code(State::running), stored_code(Phase::executing)});
  while (rows.next()) {
    const Time started = std::min(now, from_milliseconds(rows.number(1)));
    const Duration wait = std::max(0ms, started - from_milliseconds(rows.number(5)));
    visit(rows.number(0), payer_in(rows, 6),
          {started, now, rows.number(2), rows.number(2), number_in(rows, 3), number_in(rows, 4),
           now - started, wait});
  }
}

std::vector<StoredRun> StoreReader::runs_with_local_id(const std::string& local_id) const {
  return runs_where(connection(), "local_id = ?", {local_id});
}

std::vector<StoredRun> StoreReader::runs_with_no_local_id(Period ended) const {
  return runs_where(connection(), "local_id IS NULL AND ended BETWEEN ? AND ?",
                    {to_milliseconds(ended.since), to_milliseconds(ended.until)});
}

std::vector<Queue> StoreReader::queues(const Holdings& visible) const {
  Rows rows = connection().query(
      "SELECT in_partition, owner, account, count(*), sum(min(requested_processors, 1000000000)), "
      "min(ifnull(queued, submitted)) "
      "FROM activity INDEXED BY activity_by_state WHERE state IN (?, ?) AND phase = ? AND held IS NOT 1 "
      "GROUP BY 1, 2, 3",
      {stored_code(State::pending), stored_code(State::running), stored_code(Phase::queued)});
  std::vector<Queue> found;
  while (rows.next()) {
    if (!visible.include(rows.text(1), rows.text(2))) continue;
    found.push_back({rows.text(0), static_cast<Count>(rows.number(3)), static_cast<Count>(rows.number(4)),
                     from_milliseconds(rows.number(5))});
  }
  return found;
}

std::vector<ActivityId> StoreReader::bound_for_nodes(size_t most) const {
  Rows rows = connection().query(
      "SELECT id FROM activity INDEXED BY activity_by_state WHERE state IN (?, ?) AND phase IN (?, ?, ?) "
      "AND held IS NOT 1 AND NOT cancel_requested LIMIT ?",
      {stored_code(State::pending), stored_code(State::running), stored_code(Phase::awaiting_files),
       stored_code(Phase::staging_in), stored_code(Phase::queued), static_cast<std::int64_t>(most)});
  std::vector<ActivityId> ids;
  while (rows.next()) ids.push_back(rows.number(0));
  std::ranges::sort(ids);
  return ids;
}

void StoreWriter::save_run(const StoredRun& stored, const StoredRun* before) {
  static const std::string insert =
      fmt::format("INSERT OR REPLACE INTO run ({}, local_id, is_recorded) VALUES ({})",
                  run_columns.substr(run_columns.find('.') + 1), placeholders(run_column_count + 2));
  const Run& run = stored.run;
  if (before != nullptr && std::pair(before->run.ended, before->id) != std::pair(run.ended, stored.id))
    connection().run("DELETE FROM run WHERE ended = ? AND id = ?",
                     {to_milliseconds(before->run.ended), before->id});
  SqlValues values{stored.id,
                   id_of_payer(connection(), stored.payer),
                   to_milliseconds(run.started),
                   to_milliseconds(run.ended),
                   run.processors,
                   run.usable_processors,
                   number_or_null(run.gpus),
                   number_or_null(run.memory_bytes),
                   run.allocated_time.count(),
                   run.wait ? SqlValue(run.wait->count()) : SqlValue()};
  for (const std::optional<Measured>& measured : {run.processor_time, run.gpu_time, run.peak_memory}) {
    values.push_back(measured ? SqlValue(measured->amount) : SqlValue());
    values.push_back(measured ? SqlValue(measured->measured_for.count()) : SqlValue());
  }
  values.insert(values.end(), {or_null(stored.local_id), stored.is_recorded ? 1 : 0});
  connection().run(insert, values);
  connection().run("UPDATE service SET longest_run = ?1 WHERE longest_run < ?1",
                   {(run.ended - run.started).count()});
}

Duration StoreReader::longest_run() const {
  return Duration(connection().number("SELECT longest_run FROM service"));
}

bool StoreReader::has_runs_before(Time time) const {
  return connection().number("SELECT 1 FROM run WHERE ended < ? LIMIT 1", {to_milliseconds(time)}) != 0;
}

// A few runs at a time, so that no submit waits long behind the deletion.
void StoreWriter::remove_some_runs_before(Time time) {
  connection().run(
      "DELETE FROM run WHERE (ended, id) IN (SELECT ended, id FROM run WHERE ended < ? LIMIT 2000)",
      {to_milliseconds(time)});
  connection().run("DELETE FROM covered WHERE until <= ?", {to_milliseconds(time)});
  connection().run("UPDATE covered SET since = ?1 WHERE since < ?1", {to_milliseconds(time)});
}

}  // namespace besd
