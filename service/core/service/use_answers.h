// What one job or array has used, with its advice.
#pragma once

#include "service/core/service/service_parts.h"
#include "service/model/use/use_view.h"

namespace besd {

// For one thread, and as many jobs as one transaction of the store lasts for.
class UseReader {
 public:
  UseReader(const ServiceParts& parts, const StoreReader& store) : parts_(parts), store_(store) {}

  JobUse use_of_activity(const Activity& stored);

 private:
  AdviceContext context_for(const Activity& activity);
  JobUse use_of_array(const Activity& array);
  std::vector<Run> ended_runs_of(const Activity& activity) const;
  std::optional<JobMeter> meter_of(const Activity& activity);
  std::optional<JobMeter> load(const Activity& activity);

  const ServiceParts& parts_;
  const StoreReader& store_;
  std::map<std::string, Ceilings> ceilings_;  // By partition.
  std::unique_ptr<Connection> history_;
  bool has_history_failed_ = false;
};

}  // namespace besd
