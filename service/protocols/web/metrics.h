// /metrics. No label grows with jobs, users or nodes.
#pragma once

#include "service/core/engine/queries.h"

namespace besd {

// What the metrics need to know of the parts that the engine does not.
struct ServiceGauges {
  size_t connections = 0;
  std::vector<std::pair<std::string, Time>> expiries;  // By a fixed few kinds.
};

class Metrics {
 public:
  Metrics();
  ~Metrics();

  void count_request(const std::string& operation, int status, double seconds);
  std::string render(Engine& engine, const Caller& caller, const ServiceGauges& gauges) const;

 private:
  struct Requests;
  std::unique_ptr<Requests> requests_;
};

}  // namespace besd
