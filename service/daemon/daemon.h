// Every part of besd, wired together. This is the only place that knows all the parts. The main thread makes
// every call.
#pragma once

#include "service/core/notices/notifier.h"
#include "service/core/service/accounting_reader.h"
#include "service/core/service/housekeeper.h"
#include "service/daemon/certificate_keeper.h"
#include "service/execution/folders/folder_watch.h"
#include "service/execution/folders/mount_watch.h"
#include "service/execution/staging/staging_executor.h"
#include "service/protocols/routes/router.h"
#include "service/protocols/soap/endpoint.h"
#include "service/protocols/web/json_api.h"
#include "service/protocols/web/metrics.h"

namespace besd {

class Daemon {
 public:
  Daemon(const Settings& settings, HttpServer& server);
  // Stops every thread before any part goes.
  ~Daemon();

  // Takes up the unfinished activities again, and then serves.
  void start();
  void reload();
  // Takes no more requests, and answers the requests in flight.
  void finish_requests();

 private:
  EngineListener engine_listener();
  RetryPlan prepare_retry(const Activity& failed, JobSpec& spec) const;
  RouterSettings router_settings();
  void watch_folders(const std::vector<std::shared_ptr<const Job>>& unfinished);
  void add_routes();
  AuthHelp auth_help();
  ServerGauges gauges();

  const Settings& settings_;
  HttpServer& server_;

  const Clock clock_;
  WorkerPools pools_;
  Store store_;
  const std::string password_;
  TokenTable tokens_;
  PageSessions sessions_;
  Writer writer_;
  ChangeFeed changes_;
  LogWatch logs_{[this] { changes_.recheck(); }};
  NodeCache nodes_;

  const RunnerClient runner_;
  const CredentialFiles credentials_;
  MountWatch mounts_;
  const std::unique_ptr<Backend> backend_;
  StagingExecutor stager_;
  UseTracker use_;
  Recorder recorder_;

  Engine engine_;
  const ServiceParts parts_;
  Leftovers leftovers_;
  Housekeeper housekeeper_;
  AccountingReader accounting_;
  Notifier notifier_;
  std::optional<FolderWatch> folder_watch_;
  const Service service_;

  const Authority authority_;
  CertificateKeeper keeper_;
  Authenticator authenticator_;
  SoapEndpoint soap_;
  JsonApi json_;
  Metrics metrics_;
  Router router_;
};

}  // namespace besd
