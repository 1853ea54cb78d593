// A seeded simulation of the placement policies against first fit, on a mixed cluster.
// Jobs start in order of arrival where they fit; later ones may pass one that does not.
#include <algorithm>
#include <list>
#include <random>

#include <fmt/format.h>

#include "dynattrs/cache/node_cache.h"
#include "service/model/placement/rank.h"

using namespace besd;
namespace {

constexpr Count gib = Count{1} << 30;
enum Kind : size_t { small, large, gpu };

struct SimulatedJob {
  Kind kind;
  Requirements needs;
  double arrives;
  double minutes;
};

std::vector<SimulatedJob> make_jobs(unsigned seed) {
  std::mt19937 random(seed);
  std::discrete_distribution<size_t> kinds{88, 4, 8};
  std::exponential_distribution gap(2.2);
  std::exponential_distribution length(1.0 / 45);
  std::vector<SimulatedJob> jobs;
  for (double now = 0; jobs.size() < 4000; now += gap(random)) {
    const auto kind = static_cast<Kind>(kinds(random));
    const Count processors = kind == large ? 16 : 1 + random() % 4;
    Requirements needs{.processors = processors,
                       .memory_per_node = kind == large ? 96 * gib : 2 * gib * processors};
    if (kind == gpu) needs.resources = {{"gpu", "", 1 + random() % 2}};
    jobs.push_back({kind, needs, now, length(random)});
  }
  return jobs;
}

class Simulation {
 public:
  explicit Simulation(Policy policy) : policy_(policy) {
    // Names interleave the kinds, so that first fit favours none.
    const std::array<Inventory, 4> kinds{
        {{.processors = 8, .memory_bytes = 16 * gib},
         {.processors = 24, .memory_bytes = 128 * gib},
         {.processors = 16, .memory_bytes = 64 * gib, .resources = {{"gpu", "a100", 4}}},
         {.processors = 12, .memory_bytes = 48 * gib}}};
    for (size_t i = 0; i < 32; ++i) inventories_[fmt::format("n{:02}", i)] = kinds.at(i % 4);
    for (const auto& entry : inventories_) publish(entry.first);
  }

  void run(const std::vector<SimulatedJob>& jobs) {
    for (auto next = jobs.begin(); next != jobs.end() || !running_.empty();) {
      const bool arrival =
          next != jobs.end() && (running_.empty() || next->arrives < running_.begin()->first);
      const double then = arrival ? next->arrives : running_.begin()->first;
      if (next != jobs.end()) count_idle(then - now_);
      now_ = then;
      arrival ? waiting_.push_back(&*next++) : publish(running_.extract(running_.begin()).mapped().first);
      waiting_.remove_if([this](const SimulatedJob* job) { return try_start(*job); });
    }
  }

  std::array<double, 3> waited{};
  std::array<double, 3> started{};
  double idle_share_minutes = 0;
  double minutes = 0;

 private:
  void count_idle(double span) {
    TotalsSum sum;
    const auto snapshot = cache_.snapshot();
    for (const auto& node : *snapshot) sum.add(*node, steady_now());
    const Totals totals = sum.result();
    idle_share_minutes += span * static_cast<double>(totals.processors_available.value()) /
                          static_cast<double>(totals.processors_configured.value());
    minutes += span;
  }

  void publish(const std::string& name) {
    Allocation allocation;
    for (const auto& entry : running_) {
      if (entry.second.first == name) allocate(allocation, entry.second.second->needs, inventories_[name]);
    }
    cache_.schedule(name, inventories_[name], allocation);
  }

  bool try_start(const SimulatedJob& job) {
    const auto snapshot = cache_.snapshot();
    Nodes nodes = find_fit(job.needs, select_nodes(*snapshot, {})).nodes;
    if (nodes.empty()) return false;
    rank_nodes(nodes, policy_, steady_now());
    running_.emplace(now_ + job.minutes, std::pair(nodes[0]->name, &job));
    publish(nodes[0]->name);
    waited.at(job.kind) += now_ - job.arrives;
    ++started.at(job.kind);
    return true;
  }

  Policy policy_;
  NodeCache cache_{1h};
  std::map<std::string, Inventory> inventories_;
  std::multimap<double, std::pair<std::string, const SimulatedJob*>> running_;
  std::list<const SimulatedJob*> waiting_;
  double now_ = 0;
};

}  // namespace

int main() {
  constexpr unsigned seeds = 3;
  fmt::print(
      "| Policy | Small jobs wait (min) | Large jobs wait | GPU jobs wait | Processors idle "
      "|\n|---|---|---|---|---|\n");
  for (const Policy policy :
       {Policy::scheduler, Policy::best_fit, Policy::largest_first, Policy::least_loaded}) {
    std::array<double, 4> means{};
    for (unsigned seed = 1; seed <= seeds; ++seed) {
      Simulation simulation(policy);
      simulation.run(make_jobs(seed));
      for (const Kind kind : {small, large, gpu})
        means.at(kind) += simulation.waited.at(kind) / simulation.started.at(kind) / seeds;
      means[3] += 100 * simulation.idle_share_minutes / simulation.minutes / seeds;
    }
    fmt::print("| {} | {:.1f} | {:.1f} | {:.1f} | {:.0f}% |\n",
               policy == Policy::scheduler ? "first fit" : name_of(policy), means[0], means[1], means[2],
               means[3]);
  }
}
