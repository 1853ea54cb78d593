// Every route, and what guards them all.
#pragma once

#include "service/protocols/soap/endpoint.h"
#include "service/protocols/web/api.h"
#include "service/protocols/web/metrics.h"

namespace besd {

struct RouterSettings {
  std::string public_url;  // "https://host:port". If empty, the request's Host.
  size_t body_bytes = 0;
  std::function<ServiceGauges()> gauges;
};

class Router {
 public:
  Router(RouterSettings settings, SoapService& soap) : settings_(std::move(settings)), soap_(soap) {}

  void handle(Request request, Respond respond);

 private:
  struct Visit {
    Request request;
    Respond respond;
    Caller caller;
  };
  using SharedVisit = std::shared_ptr<Visit>;
  using Route = void (Router::*)(const SharedVisit&);

  void route(Request request, Respond respond);
  void authenticate(const SharedVisit& visit, WorkerPool* lane, Route next);
  void run(const SharedVisit& visit, Route next);
  void list(const SharedVisit& visit);
  void report_node(const SharedVisit& visit);
  void retire_node(const SharedVisit& visit);
  void show_metrics(const SharedVisit& visit);
  void show_page(const SharedVisit& visit);

  const RouterSettings settings_;
  SoapService& soap_;
  std::atomic<size_t> inflated_bytes_held_ = 0;
  Metrics metrics_;
  JsonCaches caches_;
};

}  // namespace besd
