#include "service/core/history/saved_meters.h"

namespace besd {

void save_meter(Connection& connection, const MeterToSave& job, Time now) {
  connection.run("INSERT OR REPLACE INTO meter VALUES (?, ?, ?, CAST(? AS BLOB))",
                 {job.id, to_milliseconds(job.submitted), to_milliseconds(now), job.meter.encode()});
}

std::optional<JobMeter> load_meter(Connection& connection, const Activity& activity) {
  Rows row = connection.query("SELECT meter FROM meter WHERE id = ? AND submitted = ?",
                              {activity.id, to_milliseconds(activity.submitted)});
  if (!row.next()) return std::nullopt;
  return JobMeter::decode(row.text(0));
}

bool remove_meters_saved_before(Connection& connection, Time time) {
  connection.run(
      "DELETE FROM meter WHERE id IN (SELECT id FROM meter WHERE saved < ? ORDER BY saved LIMIT 500)",
      {to_milliseconds(time)});
  return connection.database().getChanges() > 0;
}

}  // namespace besd
