// Jobs' meters in the history file. A running job's meter is saved so that measuring can go on after a
// restart, and an ended job's meter for its series and its nodes. The job's own figures are in besd.db.
#pragma once

#include "service/core/history/history_file.h"
#include "service/model/use/job_meter.h"

namespace besd {

struct MeterToSave {
  ActivityId id = 0;
  Time submitted;
  JobMeter meter;
  bool has_ended = false;
};

void save_meter(Connection& connection, const MeterToSave& job, Time now);
std::optional<JobMeter> load_meter(Connection& connection, const Activity& activity);
// Removes only some of the old meters, and says whether there were any.
bool remove_meters_saved_before(Connection& connection, Time time);

}  // namespace besd
