#include "service/model/use/advice.h"

#include <cmath>

#include <fmt/format.h>

#include "dynattrs/model/hostlist.h"

namespace besd {

namespace {

constexpr double least_coverage = 0.6;
constexpr double low_processor_efficiency = 0.65;
// A job with GPUs needs some processors only to feed the GPUs.
constexpr double low_processor_efficiency_beside_gpus = 0.2;
constexpr double low_gpu_utilization = 0.15;
constexpr double low_memory_use = 0.7;
constexpr double high_memory_use = 0.95;
constexpr std::int64_t least_memory_waste = 256 << 20;
constexpr double low_time_use = 0.6;
constexpr Duration least_time_waste = 10min;
constexpr double headroom = 1.2;

constexpr std::array<std::pair<std::string_view, unsigned>, 3> waste_names{
    {{"processors", wastes_processors}, {"memory", wastes_memory}, {"gpu", wastes_gpus}}};

double real(std::optional<std::int64_t> number) { return static_cast<double>(number.value_or(0)); }

std::optional<double> fraction_used(std::optional<Duration> used, std::optional<std::int64_t> count,
                                    std::optional<Duration> measured_for) {
  const double available = real(count) * in_seconds(measured_for.value_or(0ms));
  if (!used || available <= 0) return std::nullopt;
  return round_measure(std::clamp(in_seconds(*used) / available, 0.0, 1.0));
}

bool is_covered(std::optional<Duration> measured_for, const Usage& usage) {
  return coverage_of(measured_for, usage) >= least_coverage;
}

bool has_settled(const Usage& usage, Duration settle) {
  return usage.wall_time && *usage.wall_time >= settle;
}

double busy_processors(const Usage& usage) {
  return processor_efficiency(usage).value_or(0) * real(usage.processors);
}

// One busy thread measures a little over or under one processor, and must still count as one processor.
std::int64_t processors_needed(const Usage& usage) {
  const double busy = busy_processors(usage);
  return busy <= 1.1 ? 1 : std::llround(std::ceil(busy));
}

bool has_spare_processors(const Usage& usage) {
  const auto efficiency = processor_efficiency(usage);
  if (!efficiency || !is_covered(usage.processors_measured_for, usage)) return false;
  const double low = usage.gpus > 0 ? low_processor_efficiency_beside_gpus : low_processor_efficiency;
  return *efficiency < low && processors_needed(usage) < usage.processors;
}

bool has_idle_nodes(const Usage& usage) {
  return usage.idle_nodes > 0 && is_covered(usage.processors_measured_for, usage);
}

bool knows_memory(const Usage& usage) {
  return usage.memory_bytes && usage.peak_memory_bytes && is_covered(usage.memory_measured_for, usage);
}

bool has_spare_memory(const Usage& usage) {
  if (!usage.chose_memory || !knows_memory(usage)) return false;
  const bool is_low = real(usage.peak_memory_bytes) < low_memory_use * real(usage.memory_bytes);
  return is_low && *usage.memory_bytes - *usage.peak_memory_bytes >= least_memory_waste;
}

bool has_spare_gpus(const Usage& usage) {
  const auto utilization = gpu_utilization(usage);
  if (!utilization || !is_covered(usage.gpus_measured_for, usage)) return false;
  return usage.idle_gpus > 0 || *utilization <= low_gpu_utilization;
}

// Writes advice with the flags of whichever command the job came by.
class Adviser {
 public:
  Adviser(const Activity& activity, MaybeCount fullest_node_bytes)
      : activity_(activity),
        fullest_node_bytes_(fullest_node_bytes),
        usage_(activity.usage),
        nodes_(std::max<std::int64_t>(1, std::ssize(expand_hostlist(activity.nodes)))),
        came_by_sbatch_(activity.owner.kind == Owner::Kind::account) {}

  std::vector<Advice> advise() {
    on_processors();
    on_gpus();
    on_memory();
    on_time();
    return std::move(advice_);
  }

 private:
  void on_processors() {
    if (has_idle_nodes(usage_)) {
      say("idle-node",
          "{} of its {} nodes did nothing. Start the program on all of them with srun or mpiexec, or ask for "
          "--nodes {}.",
          *usage_.idle_nodes, nodes_, nodes_ - *usage_.idle_nodes);
    }
    if (!has_spare_processors(usage_)) return;
    const double busy = busy_processors(usage_);
    const std::int64_t needed = processors_needed(usage_);
    std::string flag = fmt::format("--cpus {}", needed);
    if (came_by_sbatch_) flag = fmt::format("--ntasks 1 --cpus-per-task {}", needed);
    if (came_by_sbatch_ && nodes_ > 1) flag = fmt::format("--ntasks {}", needed);
    if (needed == 1 && busy >= 0.7) {
      say("serial-program",
          "It kept one of its {} processors busy, so the program is probably serial. Ask for {}.",
          *usage_.processors, flag);
    } else {
      say("idle-processors", "It kept {:.1f} of its {} processors busy. Ask for {}.", busy,
          *usage_.processors, flag);
    }
  }

  void on_gpus() {
    if (!has_spare_gpus(usage_)) return;
    const std::int64_t gpus = *usage_.gpus;
    const std::int64_t idle = usage_.idle_gpus.value_or(0);
    const char* flag = came_by_sbatch_ ? "--gres gpu:" : "--gpu ";
    if (idle >= gpus) {
      say("idle-gpu", "It left {} idle. Check that the program can use a GPU, or leave out {}.",
          gpus == 1 ? "its GPU" : fmt::format("all {} of its GPUs", gpus),
          came_by_sbatch_ ? "--gres" : "--gpu");
    } else if (idle > 0) {
      say("idle-gpu", "It left {} of its {} GPUs idle. Ask for {}{}.", idle, gpus, flag,
          (gpus - idle + nodes_ - 1) / nodes_);
    } else {
      say("low-gpu-use",
          "It kept its {} {:.0f}% busy. Ask for fewer, or for a smaller model or slice, with {}MODEL:1.",
          gpus == 1 ? "GPU" : "GPUs", 100 * gpu_utilization(usage_).value_or(0), flag);
    }
  }

  void on_memory() {
    const double given = real(usage_.memory_bytes);
    const double peak = real(usage_.peak_memory_bytes);
    // One flag sets the memory of all the job's nodes, so the fullest node decides.
    const auto fullest = static_cast<double>(fullest_node_bytes_.value_or(0));
    const double needed = headroom * std::max(peak, fullest * static_cast<double>(nodes_));
    if (activity_.reason.code == reason::out_of_memory && usage_.memory_bytes) {
      say("too-little-memory", "It ran out of its {} of memory. Ask for more, such as {}.",
          human_bytes(given), memory_flag(2 * given));
    } else if (knows_memory(usage_) && peak >= high_memory_use * given) {
      say("too-little-memory", "It used {} of memory, and had asked for {}. Ask for {}.", human_bytes(peak),
          human_bytes(given), memory_flag(needed));
    } else if (has_spare_memory(usage_) && needed >= given) {
      say("too-much-memory",
          "It used at most {} of its {} of memory, but {} on one node. Spread the work evenly, and ask for "
          "{}.",
          human_bytes(peak), human_bytes(given), human_bytes(fullest), memory_flag(headroom * peak));
    } else if (has_spare_memory(usage_)) {
      const bool is_a_guess = nodes_ > 1 && !fullest_node_bytes_;
      say("too-much-memory", "It used at most {} of its {} of memory. Ask for {}{}.", human_bytes(peak),
          human_bytes(given), memory_flag(needed), is_a_guess ? ", if its nodes need the same" : "");
    }
  }

  void on_time() {
    if (!usage_.time_limit) return;
    const Duration limit = *usage_.time_limit;
    const Duration ran = *usage_.wall_time;
    // A limit on processor time gives the same reason, well before the wall time limit.
    if (activity_.reason.code == reason::time_limit && ran + 1min >= limit * 9 / 10) {
      say("too-little-time", "It ran out of its {}. Ask for more, such as {}.", human_duration(limit),
          time_flag(2 * limit));
    }
    const Duration needed = from_seconds(headroom * in_seconds(ran)) + 1min;
    const bool is_low =
        in_seconds(ran) < low_time_use * in_seconds(limit) && limit - needed >= least_time_waste;
    if (activity_.state == State::finished && is_low) {
      say("too-much-time", "It took {} of its {}. It may start sooner with {}.", human_duration(ran),
          human_duration(limit), time_flag(needed));
    }
  }

  // The flag is for each node.
  std::string memory_flag(double bytes_in_all) const {
    const double mebibytes = bytes_in_all / static_cast<double>(nodes_) / (1 << 20);
    if (mebibytes >= 8 * 1024) return fmt::format("--mem {:.0f}G", std::ceil(mebibytes / 1024));
    return fmt::format("--mem {:.0f}M", std::max(100.0, std::ceil(mebibytes / 50) * 50));
  }

  static std::string time_flag(Duration length) {
    const std::int64_t minutes = std::chrono::ceil<std::chrono::minutes>(length).count();
    return fmt::format("--time {}:{:02}:00", minutes / 60, minutes % 60);
  }

  template <class... Args>
  void say(const char* code, fmt::format_string<Args...> text, Args&&... args) {
    advice_.push_back({code, fmt::format(text, std::forward<Args>(args)...)});
  }

  const Activity& activity_;
  const MaybeCount fullest_node_bytes_;
  const Usage& usage_;
  const std::int64_t nodes_;
  const bool came_by_sbatch_;
  std::vector<Advice> advice_;
};

}  // namespace

std::optional<double> processor_efficiency(const Usage& usage) {
  if (!usage.user_time) return std::nullopt;
  const Duration used = *usage.user_time + usage.system_time.value_or(0ms);
  return fraction_used(used, usage.processors, usage.processors_measured_for);
}

std::optional<double> gpu_utilization(const Usage& usage) {
  return fraction_used(usage.gpu_time, usage.gpus, usage.gpus_measured_for);
}

std::optional<double> coverage_of(std::optional<Duration> measured_for, const Usage& usage) {
  return fraction_used(measured_for, 1, usage.wall_time);
}

unsigned waste_in(const Usage& usage, Duration settle) {
  unsigned waste = 0;
  if (!has_settled(usage, settle)) return waste;
  if (has_spare_processors(usage) || has_idle_nodes(usage)) waste |= wastes_processors;
  if (has_spare_memory(usage)) waste |= wastes_memory;
  if (has_spare_gpus(usage)) waste |= wastes_gpus;
  return waste;
}

double size_of_waste(const Usage& usage, unsigned kinds) {
  constexpr double processors_per_gpu = 16;
  constexpr double bytes_per_processor = 4.0 * (1 << 30);
  double processors = 0;
  if ((kinds & wastes_processors) != 0) processors += real(usage.processors) - busy_processors(usage);
  if ((kinds & wastes_memory) != 0)
    processors += (real(usage.memory_bytes) - real(usage.peak_memory_bytes)) / bytes_per_processor;
  if ((kinds & wastes_gpus) != 0)
    processors += processors_per_gpu * real(usage.gpus) * (1 - gpu_utilization(usage).value_or(1));
  return round_measure(processors * in_seconds(usage.wall_time.value_or(0ms)));
}

Strings names_of_waste(unsigned kinds) {
  Strings names;
  for (const auto& [name, bit] : waste_names) {
    if ((kinds & bit) != 0) names.emplace_back(name);
  }
  return names;
}

std::optional<unsigned> waste_named(std::string_view name) {
  if (same_ignoring_case(name, "any")) return wastes_any;
  for (const auto& [known, bit] : waste_names) {
    if (same_ignoring_case(name, known)) return bit;
  }
  return std::nullopt;
}

std::vector<Advice> advise(const Activity& activity, MaybeCount fullest_node_bytes, Duration settle) {
  if (!has_settled(activity.usage, settle)) return {};
  return Adviser(activity, fullest_node_bytes).advise();
}

}  // namespace besd
