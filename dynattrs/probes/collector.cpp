#include "dynattrs/probes/collector.h"

#include <algorithm>
#include <thread>

#include "common/failure.h"
#include "common/threads.h"
#include "dynattrs/probes/cgroup.h"
#include "dynattrs/probes/gpu.h"
#include "dynattrs/probes/meminfo.h"
#include "dynattrs/probes/topology.h"

namespace besd {

namespace {

constexpr Duration probe_deadline = 3s;
// Well below the deadline, so that a probe which takes about as long as the deadline is not logged again and
// again.
constexpr Duration quick_again_within = 1s;
// Two calls of half a minute each. A probe that takes longer is stuck.
constexpr Duration first_answer_awaited_for = 70s;
constexpr Duration topology_kept_for = 10min;

template <class Number>
std::optional<Number> sum_if_both_known(std::optional<Number> a, std::optional<Number> b) {
  if (!a || !b) return std::nullopt;
  return *a + *b;
}

// One resource and one use for each kind and model. A use is stated only if the use is known for every
// device.
void summarise_devices(Collected& collected) {
  std::map<std::pair<std::string, std::string>, std::vector<const Device*>> models;
  std::map<std::string, Count> next_number;
  for (Device& device : collected.devices) {
    // A device without an id is named by its position among the devices that share its variable.
    Count& number = next_number[device.variable.empty() ? device.kind : device.variable];
    if (device.id.empty()) device.id = std::to_string(number);
    ++number;
    models[{device.kind, device.model}].push_back(&device);
  }
  for (const auto& [name, devices] : models) {
    const auto& [kind, model] = name;
    Resource resource{kind, model, devices.size(), devices[0]->memory_bytes};
    ResourceUse use{kind, model, 0.0, 0};
    for (const Device* device : devices) {
      resource.memory_bytes = std::min(resource.memory_bytes, device->memory_bytes);
      use.utilization = sum_if_both_known(use.utilization, device->utilization);
      use.memory_used_bytes = sum_if_both_known(use.memory_used_bytes, device->memory_used_bytes);
    }
    if (resource.memory_bytes == 0U) resource.memory_bytes.reset();
    if (use.utilization)
      use.utilization = round_measure(*use.utilization / static_cast<double>(devices.size()));
    collected.inventory.resources.push_back(resource);
    if (use.utilization || use.memory_used_bytes) collected.sample.resources.push_back(use);
  }
}

// Counted twice, one device would be promised to two jobs. Throws afterwards, to have the repeat logged.
void drop_repeated_devices(Devices& devices) {
  std::set<std::pair<std::string, std::string>> seen;
  const size_t repeats = std::erase_if(devices, [&](const Device& device) {
    if (device.id.empty()) return false;
    const bool is_new = seen.emplace(device.kind + " " + device.variable, device.id).second;
    return !is_new;
  });
  if (repeats > 0) fail("{} are declared twice, and counted once", repeats);
}

// A card's model can depend on the other cards' sizes. The model must not change because another card has
// failed.
void keep_known_models(Devices& devices, const Devices& earlier) {
  for (Device& device : devices) {
    const auto known = std::ranges::find(earlier, device.id, &Device::id);
    if (!device.has_unique_id() || known == earlier.end() || !known->memory_bytes) continue;
    device.model = known->model;
    if (!device.memory_bytes) device.memory_bytes = known->memory_bytes;
  }
}

void add_declared(Collected& collected, const Declared& declared) {
  collected.inventory.traits.insert(collected.inventory.traits.end(), declared.traits.begin(),
                                    declared.traits.end());
  collected.devices.insert(collected.devices.end(), declared.devices.begin(), declared.devices.end());
}

}  // namespace

void CollectorSettings::read(const SettingsTable& nodes) {
  declared = read_declared(nodes);
  nodes.get("resource_folder", resource_folder);
}

Collected Collector::collect(Time now) {
  start_slow_probes(now);
  Collected collected{.sample = {.taken = now}};
  attempt("topology", [&] {
    if (topology_ && steady_now() - topology_read_ < topology_kept_for) return;
    topology_ = read_topology(settings_.root);
    topology_read_ = steady_now();
  });
  collected.inventory = topology_.value_or(Inventory{});
  attempt("/proc/stat", [&] { collect_processors(collected); });
  attempt("/proc/loadavg", [&] {
    collected.sample.load_average = parse_five_minute_load(read_file(settings_.root / "proc/loadavg"));
  });
  attempt("/proc/meminfo", [&] { collect_memory(collected); });
  if (settings_.within_cgroup) attempt("cgroup", [&] { apply_cgroup(collected); });
  finish_slow_probes(collected);
  add_declared(collected, settings_.declared);
  attempt("devices", [&] { drop_repeated_devices(collected.devices); });
  summarise_devices(collected);
  collected.inventory.normalise();
  return collected;
}

void Collector::attempt(const std::string& probe, const std::function<void()>& read) {
  try {
    read();
    problems_.worked("probe " + probe);
  } catch (const std::exception& error) {
    problems_.failed("probe " + probe, error.what());
  }
}

void Collector::collect_processors(Collected& collected) {
  ProcessorTicks ticks = parse_cpu_stat(read_file(settings_.root / "proc/stat"));
  collected.sample.processors = utilization_between(ticks_, ticks);
  // The topology is read rarely, and a processor can go offline at any time.
  collected.inventory.processors = ticks.size();
  ticks_ = std::move(ticks);
}

void Collector::collect_memory(Collected& collected) {
  const MemoryReading memory = parse_meminfo(read_file(settings_.root / "proc/meminfo"));
  collected.inventory.memory_bytes = memory.total;
  collected.inventory.swap_bytes = memory.swap_total;
  if (memory.free && memory.total) {
    const std::string arcstats = try_read_file(settings_.root / "proc/spl/kstat/zfs/arcstats").value_or("");
    collected.sample.memory_free_bytes =
        std::min(*memory.total, *memory.free + shrinkable_zfs_cache(arcstats));
    collected.sample.memory_free_source = memory.source;
  }
  collected.sample.swap_free_bytes = memory.swap_free;
}

void Collector::apply_cgroup(Collected& collected) const {
  const CgroupLimits limits = read_cgroup_limits(settings_.root);
  Inventory& inventory = collected.inventory;
  Sample& sample = collected.sample;
  if (limits.processors && inventory.processors) {
    inventory.processors = std::min<Count>(*inventory.processors, limits.processors->size());
    const std::set<std::uint32_t>& allowed = *limits.processors;
    std::erase_if(sample.processors, [&](const ProcessorUse& use) { return !allowed.contains(use.number); });
  }
  if (limits.processor_quota) inventory.processors = std::min(inventory.processors, limits.processor_quota);

  // An unknown value compares as less than any known value.
  const bool memory_is_limited = limits.memory_bytes && limits.memory_bytes < inventory.memory_bytes;
  if (!memory_is_limited) return;
  inventory.memory_bytes = limits.memory_bytes;
  if (!limits.memory_free_bytes) {
    // The machine's free memory says nothing about what is left under the limit.
    sample.memory_free_bytes.reset();
    sample.memory_free_source.reset();
  } else if (limits.memory_free_bytes < sample.memory_free_bytes) {
    sample.memory_free_bytes = limits.memory_free_bytes;
    sample.memory_free_source = MemorySource::cgroup;
  }
}

void Collector::start_slow_probes(Time now) {
  std::map<std::string, std::function<Declared()>> wanted{
      {"gpu (NVIDIA)", read_nvidia_gpus},
      {"gpu (AMD)", [root = settings_.root] { return Declared{.devices = read_amd_gpus(root)}; }}};
  for (const Path& file : site_files_in(settings_.resource_folder)) {
    wanted["site file " + file.string()] = [file, now] { return read_site_file(file, now); };
  }
  std::erase_if(slow_probes_, [&](const auto& probe) { return !wanted.contains(probe.first); });
  for (const auto& [name, read] : wanted) {
    SlowProbe& probe = slow_probes_[name];
    // One call at a time: a probe that is stuck is waited for, not joined by another call.
    if (probe.running.valid()) continue;
    probe.began = steady_now();
    std::packaged_task task([read = read] {
      Declared declared = read();
      return std::pair(std::move(declared), steady_now());
    });
    probe.running = task.get_future();
    std::thread([task = std::move(task)]() mutable {
      name_this_thread("probe");
      task();
    }).detach();
  }
}

void Collector::finish_slow_probes(Collected& collected) {
  const SteadyTime now = steady_now();
  for (auto& [name, probe] : slow_probes_) {
    // Without a new answer, the probe's devices stay and their measurements go.
    for (Device& device : probe.last.devices) {
      device.utilization.reset();
      device.memory_used_bytes.reset();
      device.processes.reset();
    }
    const SteadyTime deadline = probe.is_slow ? now : now + probe_deadline;
    if (probe.running.wait_until(deadline) == std::future_status::ready) {
      take_answer(name, probe);
    } else {
      probe.is_slow = true;
      problems_.failed("slow probe " + name, "it does not answer in time; what it last found stays");
    }
    if (!probe.has_answered && now - probe.began < first_answer_awaited_for) collected.is_complete = false;
    add_declared(collected, probe.last);
  }
}

void Collector::take_answer(const std::string& name, SlowProbe& probe) {
  probe.has_answered = true;
  attempt(name, [&] {
    auto [declared, answered_at] = probe.running.get();
    keep_known_models(declared.devices, probe.last.devices);
    probe.last = std::move(declared);
    if (answered_at - probe.began < quick_again_within) {
      probe.is_slow = false;
      problems_.worked("slow probe " + name);
    }
    if (!probe.last.problem.empty()) fail("{}", probe.last.problem);
  });
}

}  // namespace besd
