// The JSON routes of listings, totals and nodes. Each route reads its request, makes one call to the service
// and writes the answer.
#pragma once

#include "service/core/service/service.h"
#include "service/model/filter/terms.h"
#include "service/protocols/routes/request_limits.h"
#include "service/protocols/routes/route.h"

namespace besd {

class JsonApi {
 public:
  JsonApi(const Service& service, RequestLimits limits, WorkerPools& pools)
      : service_(service), limits_(std::move(limits)), pools_(pools) {}

  std::vector<Route> routes();

 private:
  void list(FilterTerm::About about, const SharedVisit& visit) const;
  void list_partitions(const SharedVisit& visit) const;
  void give_totals(const SharedVisit& visit) const;
  void list_notices(const SharedVisit& visit) const;
  void report_node(const SharedVisit& visit) const;
  void forget_node(const SharedVisit& visit) const;

  const Service& service_;
  const RequestLimits limits_;
  WorkerPools& pools_;
};

}  // namespace besd
