#include "service/model/waits/forecast.h"

#include <rapidcheck.h>

#include "tests/unit/support/random_nodes.h"
#include "tests/unit/support/unit.h"

namespace {

// Nodes of 8 processors, which are called n0, n1 and so on. The first also has two GPUs.
class Site {
 public:
  explicit Site(size_t node_count) : allocations_(node_count) { workload.backfills = true; }

  void run(size_t node, std::int64_t processors, std::optional<Duration> left, std::int64_t gpus = 0) {
    constexpr Duration elapsed = 1min;
    Activity& job =
        workload.running.emplace_back(Activity{.id = ++last_id_, .account = "ann", .name = "scan"});
    job.started = now - elapsed;
    job.nodes = fmt::format("n{}", node);
    job.usage = {.processors = processors, .gpus = gpus};
    if (left) job.usage.time_limit = *left + elapsed;
    allocations_.at(node).processors += processors;
    allocations_.at(node).resources.resize(1);
    allocations_.at(node).resources[0] += gpus;
  }

  void enqueue(Count processors, Duration limit, bool is_passed_over = false) {
    workload.waiting.push_back(
        {{.id = ++last_id_, .requested = {.wall_time = limit}}, {.processors = processors}, is_passed_over});
  }

  void remember(int count, Duration waited, Duration ran, std::optional<Duration> limit) {
    for (int i = 0; i < count; ++i) {
      Activity& job = past_.emplace_back(
          Activity{.account = "ann", .name = "scan", .requested = {.processors = 8, .wall_time = limit}});
      job.started = now - 1h;
      job.queued = *job.started - waited;
      job.usage.wall_time = ran;
    }
  }

  Allocation& allocation(size_t node) { return allocations_.at(node); }

  // Nothing if the job need not wait, or if nobody can tell how long.
  std::optional<ExpectedWait> wait_for(const Requirements& needs, MaybeCount seconds = std::nullopt) const {
    NodeCache cache(100s);
    for (size_t node = 0; node < allocations_.size(); ++node) {
      Inventory inventory{.processors = 8, .memory_bytes = 1 << 30};
      if (node == 0) inventory.resources = {{"gpu", "a100", 2}};
      cache.schedule(fmt::format("n{}", node), inventory, allocations_[node]);
    }
    const auto snapshot = cache.snapshot();
    const Nodes nodes = select_nodes(*snapshot, {});
    const SiteRules rules;
    const WaitQuestion question{{needs, seconds, {}, now}, nodes};
    return Forecast(question, &workload, nodes, rules).expected_wait({past_, now});
  }

  Count likely_wait(const Requirements& needs, MaybeCount seconds = std::nullopt) const {
    return wait_for(needs, seconds).value_or(ExpectedWait()).likely;
  }

  const Time now = from_unix_seconds(2'000'000'000);
  Workload workload;

 private:
  std::vector<Allocation> allocations_;
  std::vector<Activity> past_;
  ActivityId last_id_ = 0;
};

}  // namespace

TEST(a_job_waits_until_enough_of_the_running_jobs_reach_their_limits) {
  Site site(2);
  site.run(0, 4, 100s, /*gpus=*/2);
  site.run(0, 4, 50s);
  site.run(1, 8, 300s);
  CHECK(site.wait_for({.processors = 4}) == ExpectedWait{50, 0, 50});
  CHECK(site.likely_wait({.processors = 8}) == 100);
  CHECK(site.likely_wait({.processors = 1, .resources = {{"gpu", "", 1}}}) == 100);
  CHECK(site.likely_wait({.processors = 2, .nodes = 2}) == 300);
  CHECK(site.likely_wait({.processors = 12}) == 300);
}

TEST(a_short_job_passes_the_queue_only_where_the_scheduler_backfills) {
  Site site(1);
  site.run(0, 4, 100s);
  site.enqueue(8, 200s);
  CHECK(!site.wait_for({.processors = 4}, 60));
  CHECK(site.likely_wait({.processors = 4}, 150) == 300);
  site.workload.backfills = false;
  CHECK(site.likely_wait({.processors = 4}, 60) == 300);
}

TEST(a_job_that_the_scheduler_has_passed_over_takes_no_free_room) {
  Site site(1);
  site.enqueue(8, 200s, /*is_passed_over=*/true);
  CHECK(!site.wait_for({.processors = 8}));
  site.enqueue(8, 70s);
  CHECK(site.likely_wait({.processors = 8}) == 70);
}

TEST(like_jobs_that_ended_early_shorten_the_wait_but_not_its_upper_end) {
  Site site(1);
  site.run(0, 8, 940s);
  site.remember(3, 0s, 200s, 1000s);
  CHECK(site.wait_for({.processors = 8}) == ExpectedWait{140, 140, 940});

  Site outlasted(1);
  outlasted.run(0, 8, 940s);
  outlasted.remember(3, 0s, 10s, 1000s);
  CHECK(outlasted.likely_wait({.processors = 8}) == 940);
}

TEST(jobs_with_quite_other_limits_say_nothing_of_a_run_time) {
  Site site(1);
  site.run(0, 8, 3600s);
  site.remember(20, 0s, 100s, 300s);
  CHECK(site.wait_for({.processors = 8}) == ExpectedWait{3600, 0, 3600});
}

TEST(without_limits_only_the_waits_of_like_jobs_tell) {
  Site site(1);
  site.run(0, 8, std::nullopt);
  CHECK(!site.wait_for({.processors = 8}));
  site.remember(3, 500s, 1s, std::nullopt);
  CHECK(site.likely_wait({.processors = 8}) == 500);
  CHECK(!site.wait_for({.processors = 1}));
  site.allocation(0).state = NodeState::down;
  CHECK(!site.wait_for({.processors = 8}));
}

TEST(processors_that_no_known_job_holds_are_never_taken_for_free) {
  Site site(1);
  site.allocation(0).processors = 8;
  CHECK(!site.wait_for({.processors = 1}));
}

TEST(the_wait_lies_in_its_range_and_no_queue_lowers_its_upper_end) {
  CHECK(rc::check([] {
    Site site(1 + below(3));
    const auto some_time = [] { return from_seconds(2 + below(500)); };
    site.run(0, 8, some_time());
    site.remember(static_cast<int>(below(10)), some_time(), some_time(), 600s);
    const Requirements needs{.processors = 1 + below(8), .hosts = {"n0"}};
    const Count seconds = 1 + below(500);
    Count longest = 0;
    for (Count ahead = below(8); ahead > 0; --ahead) {
      const ExpectedWait wait = site.wait_for(needs, seconds).value();
      RC_ASSERT(wait.low <= wait.likely && wait.likely <= wait.high && wait.high >= longest);
      longest = site.workload.waiting.empty() ? wait.high : longest;
      site.enqueue(1 + below(8), some_time());
    }
  }));
}
