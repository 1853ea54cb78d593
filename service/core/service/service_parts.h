// What the service works with. The daemon owns all the parts, and each part does its own locking.
#pragma once

#include "service/accounts/runner_client/credential_files.h"
#include "service/core/engine/engine.h"
#include "service/core/history/recorder.h"
#include "service/core/logins/page_sessions.h"
#include "service/core/service/file_terms.h"
#include "service/core/service/log_watch.h"
#include "service/core/service/service.h"
#include "service/core/service/upload_times.h"
#include "service/core/service/waiting.h"

namespace besd {

class AccountingReader;
class Notifier;
class RunnerClient;

struct ServiceParts {
  const ServiceSettings& settings;
  const Store& store;
  Writer& writer;
  Engine& engine;
  ChangeFeed& changes;
  NodeCache& nodes;
  const UseTracker& use;
  Recorder& recorder;
  const Backend& backend;
  const Executor& stager;
  const RunnerClient& runner;
  const CredentialFiles& credentials;
  TokenTable& tokens;
  PageSessions& sessions;
  LogWatch& logs;
  WorkerPools& pools;
  const AccountingReader& accounting;
  const Notifier& notifier;
  const FileTermsCache file_terms;
  const UploadTimes upload_times;

  bool private_listing() const;
  // The activities that the caller may list.
  Holdings visible_to(const Caller& caller) const;
  // Puts the caller where the filter says "mine", and limits the filter to what the caller may see.
  Filter for_caller(const Caller& caller, Filter filter) const;
  // Throws a Refusal unless the caller may take the action, and the service may change jobs at all.
  void authorize_change(const Caller& caller, Action action) const;
  // The activity, if the caller may apply the action to it.
  Activity permitted(const Caller& caller, Action action, const StoreReader& reader, ActivityId id) const;
  // Counts a request that waits against its caller's limit. Throws a Refusal if the limit is reached.
  Ledger::Entry place_to_wait(const Caller& caller, Count wait_seconds) const;
};

// Loads the saved inventories into the cache, and saves each later change. Samples are never saved.
void persist_inventories(const Store& store, Writer& writer, NodeCache& nodes);

}  // namespace besd
