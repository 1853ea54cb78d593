// /metrics. No label grows with jobs, users or nodes. Any thread may call this.
#pragma once

#include "service/core/service/service.h"
#include "service/protocols/routes/route.h"

namespace besd {

// What the metrics need to know of the parts that the service does not know.
struct ServerGauges {
  size_t connections = 0;
  std::map<std::string, Time> expiries;  // By a fixed few kinds.
  size_t undated_certificates = 0;
  std::map<std::string, bool> folders_answer;  // The jobs folder, and a bounded few mounts.
  std::optional<bool> issuer_answers;
};

class Metrics {
 public:
  Metrics(const Service& service, std::function<ServerGauges()> gauges);
  ~Metrics();

  Route route(WorkerPool& pool) const;
  void count_request(const std::string& operation, int status, double seconds);

 private:
  struct Requests;

  std::string render(const Caller& caller) const;

  const Service& service_;
  const std::function<ServerGauges()> gauges_;
  const std::unique_ptr<Requests> requests_;
};

}  // namespace besd
