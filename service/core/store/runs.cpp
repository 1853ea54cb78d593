// The runs from which totals are made. The triggers of migrations.cpp write each run, in the commit that ends
// the run.
#include <fmt/format.h>

#include "service/core/store/codes.h"
#include "service/core/store/connection.h"
#include "service/core/store/store.h"

namespace besd {

namespace {

// From a time used and, in the next column, the time measured.
std::optional<MeasuredTime> measured_time_in(const Rows& row, int column) {
  const Duration measured_for(row.number(column + 1));
  if (measured_for <= 0ms) return std::nullopt;
  return MeasuredTime{Duration(row.number(column)), measured_for};
}

}  // namespace

std::map<std::int64_t, Payer> StoreReader::payers() const {
  std::map<std::int64_t, Payer> all;
  for (Rows rows = connection().query("SELECT id, account, owner, project FROM payer"); rows.next();)
    all[rows.number(0)] = {rows.text(1), rows.text(2), rows.text(3)};
  return all;
}

void StoreReader::for_each_ended_run(Time since, Time until,
                                     const std::function<void(std::int64_t, const Run&)>& visit) const {
  Rows rows = connection().query(
      "SELECT payer, started, ended, processors, gpus, allocated_time, processor_time, "
      "processors_measured_for, "
      "gpu_time, gpus_measured_for FROM run "
      "WHERE ended BETWEEN ?1 AND ?2 + (SELECT longest_run FROM service) AND started < ?2",
      {to_milliseconds(since), to_milliseconds(until)});
  while (rows.next()) {
    Run run{
        from_milliseconds(rows.number(1)), from_milliseconds(rows.number(2)), rows.number(3), rows.number(4),
        Duration(rows.number(5)),          measured_time_in(rows, 6)};
    if (run.gpus > 0) run.gpu_use = measured_time_in(rows, 8);
    visit(rows.number(0), run);
  }
}

void StoreReader::for_each_running(
    Time now, const std::function<void(ActivityId, const Payer&, const Run&)>& visit) const {
  Rows rows = connection().query(
      "SELECT id, account, owner, project, started, processors, gpus FROM activity INDEXED BY "
      "activity_by_state "
      "WHERE state = ? AND phase = ? AND started IS NOT NULL",
      {stored_code(State::running), stored_code(Phase::executing)});
  while (rows.next()) {
    const Time started = std::min(now, from_milliseconds(rows.number(4)));
    visit(rows.number(0), {rows.text(1), rows.text(2), rows.text(3)},
          {started, now, rows.number(5), rows.number(6), now - started});
  }
}

bool StoreReader::has_runs_before(Time time) const {
  return connection().number("SELECT 1 FROM run WHERE ended < ? LIMIT 1", {to_milliseconds(time)}) != 0;
}

// A few runs at a time, so that no submit waits long behind the deletion.
void StoreWriter::remove_some_runs_before(Time time) {
  connection().run(
      "DELETE FROM run WHERE (ended, id) IN (SELECT ended, id FROM run WHERE ended < ? LIMIT 2000)",
      {to_milliseconds(time)});
}

}  // namespace besd
