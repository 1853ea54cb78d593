// The collector puts the probes together. A probe that fails or hangs costs only its own values.
#pragma once

#include <functional>
#include <future>

#include "common/log.h"
#include "dynattrs/probes/cpu_stat.h"
#include "dynattrs/probes/site_files.h"

namespace besd {

struct CollectorSettings {
  Path root = "/";  // proc/ and sys/ are read under this folder.
  // True for besd, whose jobs share besd's limits; an agent's limits are only the agent's own.
  bool within_cgroup = false;
  Declared declared;
  Path resource_folder;

  // The keys of [nodes] that describe this machine.
  void read(const SettingsTable& nodes);
};

struct Collected {
  Inventory inventory;
  Sample sample;
  Devices devices;
  bool is_complete = true;  // False while a probe's first answer is awaited, so that devices may be missing.
};

// There is no lock: only one thread at a time may call collect, and all members belong to that thread. The
// threads of the slow probes work on copies, and hand their results back through futures.
class Collector {
 public:
  explicit Collector(CollectorSettings settings) : settings_(std::move(settings)) {}

  // Processor use is measured since the call before, so the first call has none.
  Collected collect(Time now);

 private:
  // A probe that can block in a driver or on a file server, and so runs on a thread of its own.
  struct SlowProbe {
    std::future<std::pair<Declared, SteadyTime>> running;  // With the time at which the probe answered.
    SteadyTime began;
    bool is_slow = false;  // The probe has missed its deadline, so no round waits for the probe.
    bool has_answered = false;
    Declared last;
  };

  void attempt(const std::string& probe, const std::function<void()>& read);
  void collect_processors(Collected& collected);
  void collect_memory(Collected& collected);
  void apply_cgroup(Collected& collected) const;
  void start_slow_probes(Time now);
  void finish_slow_probes(Collected& collected);
  void take_answer(const std::string& name, SlowProbe& probe);

  CollectorSettings settings_;
  ProblemLog problems_;
  ProcessorTicks ticks_;
  std::optional<Inventory> topology_;
  SteadyTime topology_read_;
  std::map<std::string, SlowProbe> slow_probes_;
};

}  // namespace besd
