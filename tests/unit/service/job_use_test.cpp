// From a job's samples to its figures, its series, its advice and its part of the totals.
#include <cmath>

#include <rapidcheck.h>

#include "service/model/activity/lifecycle.h"
#include "service/model/use/array_use.h"
#include "service/model/use/use_view.h"
#include "tests/unit/support/unit.h"

namespace {

constexpr std::int64_t gibibyte = std::int64_t{1} << 30;
constexpr Duration report_interval = 10s;
const Time run_start = from_unix_seconds(1'000'000);

// What a job does on one node.
struct Load {
  double processors = 0;
  double gibibytes = 0;
  GpuSample gpus;
  bool is_listed = true;
  bool is_reported = true;
};

class MeteredJob {
 public:
  explicit MeteredJob(const Usage& given, const Strings& nodes = {"n1"})
      : meter(run_start, nodes), counters_(nodes.size()) {
    activity.state = State::running;
    activity.owner.kind = Owner::Kind::login;
    activity.nodes = join(nodes, ",");
    activity.usage = given;
    activity.usage.node_count = std::ssize(nodes);
    if (given.form == RequestForm()) activity.usage.form = {"cpus", "mem", "gpu"};
  }

  MeteredJob& run(Duration length, const std::vector<Load>& loads, bool is_suspended = false) {
    for (const Duration end = ran_ + length; ran_ < end;) {
      ran_ += report_interval;
      for (size_t node = 0; node < loads.size(); ++node) report(node, loads[node], is_suspended);
    }
    return *this;
  }

  JobUse use() const { return use_of(ended(), &meter, {300s, ceilings}); }

  std::string advice() const {
    Strings all;
    for (const Advice& one : use().advice) all.push_back(one.code + ": " + one.text);
    return join(all, "\n");
  }

  // As on a node that has this many threads on each core.
  MeteredJob& on_cores_of(Count threads, const Partition& partition = {}) {
    add_site_terms(activity.usage, "n1", partition.name,
                   {.partitions = {partition}, .most_processors_per_core = threads});
    return *this;
  }

  Activity ended() const {
    Activity now = activity;
    now.usage.wall_time = ran_;
    now.usage = meter.usage_of_job(now.usage);
    now.usage.waste = waste_in(now.usage, 300s);
    return now;
  }

  Activity activity;
  JobMeter meter;
  Ceilings ceilings;

 private:
  void report(size_t node, const Load& load, bool is_suspended) {
    counters_[node] += from_seconds(load.processors * in_seconds(report_interval));
    if (!load.is_reported) return;
    const JobSample sample{.processor_time = ProcessorTime{counters_[node]},
                           .counts_from_start = true,
                           .memory_bytes = static_cast<Count>(load.gibibytes * gibibyte),
                           .gpus = load.gpus};
    meter.add(node, load.is_listed ? &sample : nullptr, {report_interval, true}, run_start + ran_,
              activity.usage.gpus.value_or(0), is_suspended);
  }

  Duration ran_{};
  std::vector<Duration> counters_;
};

RequestForm by_sbatch(std::int64_t tasks, std::int64_t per_task, const char* memory_option = "mem") {
  return {.processor_option = "ntasks",
          .memory_option = memory_option,
          .processors = tasks * per_task,
          .tasks = tasks,
          .gpus = 0};
}

Usage usage_after(const Event& end) {
  Activity activity{.usage = {.processors = 4, .time_limit = 3h}};
  activity.phase = Phase::executing;
  activity.started = run_start;
  apply(activity, end);
  return activity.usage;
}

}  // namespace

TEST(one_busy_thread_on_four_processors_is_a_serial_program) {
  MeteredJob job({.processors = 4});
  CHECK_TEXT(job.run(290s, {{1}}).advice(), "");
  CHECK_HAS(job.run(10s, {{1}}).advice(), "serial-program: It kept one of its 4 processors busy");
  CHECK_HAS(job.advice(), "--cpus 1.");
  CHECK(job.use().figures.processor_efficiency == 0.25 && job.use().figures.processor_coverage == 1);
  job.activity.usage.form.processor_option = "";
  CHECK_HAS(job.advice(), "--ntasks 1 --cpus-per-task 1.");
}

TEST(a_job_that_uses_what_it_asked_for_gets_no_advice) {
  MeteredJob job({.processors = 4, .memory_bytes = 10 * gibibyte, .gpus = 1, .chose_memory = true});
  CHECK_TEXT(job.run(1h, {{3.9, 8, {1, 1, 0.8}}}).advice(), "");
}

TEST(a_jobs_peak_is_the_sum_over_its_nodes_at_one_time) {
  MeteredJob job({.processors = 2}, {"n1", "n2"});
  const JobUse use = job.run(1min, {{1, 5}, {1, 1}}).run(1min, {{1, 2}, {1, 3}}).use();
  CHECK(use.figures.peak_memory_bytes == 6 * gibibyte);
  CHECK(use.nodes.at(1).name == "n2" && use.nodes.at(1).figures.peak_memory_bytes == 3 * gibibyte);
  CHECK(use.nodes.at(1).figures.requested_processors == 1U);
}

TEST(a_node_with_no_process_is_idle_and_a_silent_one_is_unknown) {
  MeteredJob idle({.processors = 8}, {"n1", "n2"});
  CHECK_HAS(idle.run(10min, {{4}, {.is_listed = false}}).advice(), "idle-node: 1 of its 2 nodes did nothing");
  CHECK(idle.use().figures.processor_efficiency == 0.5);

  MeteredJob silent({.processors = 8}, {"n1", "n2"});
  const JobUse use = silent.run(10min, {{4}, {.is_reported = false}}).use();
  CHECK(use.figures.processor_efficiency == 1 && use.figures.processor_coverage == 0.5);
  CHECK(use.advice.empty() && !use.nodes.at(1).figures.processor_efficiency);
}

TEST(lost_reports_lose_no_processor_time_but_leave_a_gap_in_the_rest) {
  MeteredJob job({.processors = 4, .memory_bytes = 100 * gibibyte, .chose_memory = true});
  job.run(1min, {{4, 1}}).run(8min, {{.processors = 4, .is_reported = false}}).run(1min, {{4, 1}});
  const JobUse use = job.use();
  CHECK(use.figures.user_seconds == 2400 && use.figures.processor_coverage == 1);
  CHECK(use.figures.memory_coverage == 0.2 && use.advice.empty());
  CHECK(use.series.front().used_memory_bytes && !use.series.at(use.series.size() / 2).used_memory_bytes);
}

TEST(a_job_that_one_round_overlooks_is_not_counted_twice) {
  MeteredJob job({.processors = 4});
  job.run(5min, {{1}}).run(10s, {{.processors = 1, .is_listed = false}}).run(50s, {{1}});
  CHECK(job.use().figures.user_seconds == 360);
}

TEST(a_suspended_job_is_not_idle) {
  MeteredJob job({.processors = 4});
  const JobUse use = job.run(10min, {{4}}).run(5min, {{0}}, /*is_suspended=*/true).use();
  CHECK(use.figures.processor_efficiency == 1 && use.figures.processor_coverage < 0.7);
}

TEST(a_job_that_nobody_measured_has_no_figures) {
  MeteredJob job({.processors = 4, .memory_bytes = gibibyte, .gpus = 1, .chose_memory = true});
  const JobUse use = job.run(1h, {{.is_reported = false}}).use();
  CHECK(!use.figures.processor_efficiency && !use.figures.peak_memory_bytes && !use.figures.gpu_utilization);
  CHECK(use.series.empty() && use.advice.empty() && use.figures.requested_processors == 4U);
}

TEST(an_allocated_gpu_with_no_process_is_idle) {
  MeteredJob job({.processors = 1, .gpus = 4});
  CHECK_HAS(job.run(10min, {{1, 0, {1, 1, 1}}}).advice(),
            "idle-gpu: It left 3 of its 4 GPUs idle. Ask for --gpu 1.");
  CHECK(job.use().figures.gpu_utilization == 0.25 && job.meter.leaves_gpu_idle(0, 4));
}

TEST(a_shared_gpu_is_neither_idle_nor_measured) {
  MeteredJob job({.processors = 1, .gpus = 1});
  const JobUse use = job.run(10min, {{1, 0, {.used = 1}}}).use();
  CHECK(!use.figures.gpu_utilization && use.advice.empty());
}

TEST(a_gpu_is_judged_by_its_work_and_never_by_its_memory) {
  const auto advice_at = [](double busy, Count memory_bytes) {
    return MeteredJob({.processors = 1, .gpus = 1}).run(10min, {{1, 0, {1, 1, busy, memory_bytes}}}).advice();
  };
  CHECK_HAS(advice_at(0.03, 80 * gibibyte), "low-gpu-use: It kept its GPU 3% busy");
  CHECK_TEXT(advice_at(0.9, 1), "");
}

TEST(memory_is_too_much_only_if_the_job_chose_it) {
  MeteredJob job({.processors = 1, .memory_bytes = 10 * gibibyte, .chose_memory = true});
  CHECK_HAS(job.run(10min, {{1, 1}}).advice(), "too-much-memory");
  CHECK_HAS(job.advice(), "--mem 1250M");
  job.activity.usage.chose_memory = false;
  CHECK_TEXT(job.advice(), "");
  CHECK_HAS(job.run(10s, {{1, 9.9}}).advice(), "too-little-memory");
}

TEST(advice_on_memory_needs_every_node_and_suits_the_fullest) {
  const auto advice_with = [](const std::vector<Load>& loads) {
    const Usage given{.processors = 3, .memory_bytes = 300 * gibibyte, .chose_memory = true};
    return MeteredJob(given, {"n1", "n2", "n3"}).run(10min, loads).advice();
  };
  CHECK_TEXT(advice_with({{1, 95}, {1, 95}, {.is_reported = false}}), "");
  CHECK_HAS(advice_with({{1, 50}, {1, 1}, {1, 1}}), "Ask for --mem 60G.");
  CHECK_HAS(advice_with({{1, 95}, {1, 1}, {1, 1}}), "but 95G on one node");
}

TEST(gpus_that_are_spread_unevenly_are_not_idle) {
  MeteredJob job({.processors = 2, .gpus = 4}, {"n1", "n2"});
  CHECK_TEXT(job.run(10min, {{1, 0, {3, 3, 3}}, {1, 0, {1, 1, 1}}}).advice(), "");
  CHECK(!job.meter.leaves_gpu_idle(1, 4));
}

TEST(a_suspension_stays_out_of_the_count_at_a_jobs_end) {
  Event end{Event::exited, run_start + 2h, Ending::exited(0)};
  end.usage = {.allocated_time = 1h, .user_time = 4h};
  end.counts_all_steps = true;
  CHECK(processor_efficiency(usage_after(end)) == 1);
}

TEST(a_lost_job_is_charged_for_no_more_than_its_limit) {
  Event end{Event::exited, run_start + 72h};
  end.ending.failure.code = reason::lost;
  CHECK(usage_after(end).allocated_time == 3h);
}

TEST(advice_on_time_and_memory_follows_how_the_job_ended) {
  MeteredJob job({.processors = 1, .memory_bytes = 8 * gibibyte, .time_limit = 10h});
  CHECK_TEXT(job.run(1h, {{1, 1}}).advice(), "");
  job.activity.state = State::finished;
  CHECK_HAS(job.advice(), "too-much-time");
  CHECK_HAS(job.advice(), "--time 1:13:00");
  job.activity.state = State::failed;
  job.activity.reason.code = reason::out_of_memory;
  CHECK_HAS(job.advice(), "--mem 16G");
  job.activity.reason.code = reason::time_limit;
  CHECK_TEXT(job.advice(), "");
  CHECK_HAS(job.run(9h, {{1, 1}}).advice(), "--time 20:00:00");
}

TEST(a_series_stays_short_and_keeps_its_mean_and_its_peak) {
  CHECK(rc::check([] {
    const auto loads = *rc::gen::nonEmpty(rc::gen::container<std::vector<int>>(rc::gen::inRange(0, 64)));
    const Duration each = 1s * *rc::gen::inRange(1, 5000);
    UseSeries series;
    Duration end{};
    double used = 0;
    for (const int load : loads) {
      series.add(end, end + each, {load, load});
      end += each;
      used += load * in_seconds(each);
    }
    double charted = 0;
    double peak = 0;
    for (size_t index = 0; index < series.size(); ++index) {
      const Duration start = series.step * static_cast<std::int64_t>(index);
      charted +=
          series.at(index)[UseSeries::processors].value() * in_seconds(std::min(series.step, end - start));
      peak = std::max(peak, series.at(index)[UseSeries::memory].value());
    }
    RC_ASSERT(series.size() <= UseSeries::most_points);
    RC_ASSERT(peak == std::ranges::max(loads));
    // The step that is being filled when neighbours merge counts as if it were full.
    RC_ASSERT(std::abs(charted - used) <= 64 * in_seconds(series.step));
  }));
}

TEST(a_saved_meter_goes_on_and_counts_the_time_between) {
  MeteredJob job({.processors = 4});
  job.run(5min, {{1, 2}});
  job.meter = JobMeter::decode(job.meter.encode()).value();
  const JobUse use = job.run(4min, {{.processors = 1, .is_reported = false}}).run(1min, {{1, 1}}).use();
  CHECK(use.figures.user_seconds == 600 && use.figures.peak_memory_bytes == 2 * gibibyte);
  CHECK(!JobMeter::decode(job.meter.encode().substr(0, 40)) && !JobMeter::decode(""));
}

TEST(a_job_is_not_blamed_for_the_second_thread_of_a_core) {
  const auto with = [](std::int64_t given, std::int64_t asked, double busy) {
    return MeteredJob({.processors = given, .form = by_sbatch(1, asked)}).on_cores_of(2).run(10min, {{busy}});
  };
  CHECK(with(2, 1, 1).use().figures.processor_efficiency == 1 &&
        with(8, 4, 4).use().figures.usable_processors == 4U);
  CHECK_TEXT(
      with(2, 1, 1).advice() + with(8, 4, 4).advice() + with(8, 8, 4).advice() + with(2, 2, 0).advice(), "");
  CHECK_HAS(with(16, 16, 3).advice(), "Ask for --cpus-per-task 6.");
  CHECK_HAS(with(16, 8, 3).advice(), "Ask for --cpus-per-task 3.");
}

TEST(whole_nodes_are_a_waste_only_if_the_job_chose_them) {
  RequestForm form = by_sbatch(1, 1);
  form.is_exclusive = true;
  form.gpus = 1;
  MeteredJob job({.processors = 64, .gpus = 4, .form = form});
  CHECK_HAS(job.on_cores_of(1).run(10min, {{1, 0, {1, 1, 0.5}}}).advice(),
            "probably serial. Leave out --exclusive.\nidle-gpu: It left 3 of its 4 GPUs idle. Leave out "
            "--exclusive.");
  CHECK_TEXT(job.on_cores_of(1, {.gives_whole_nodes = true}).advice(), "");
}

TEST(fewer_processors_must_not_leave_too_little_memory) {
  MeteredJob job({.processors = 8, .memory_bytes = 8 * gibibyte, .form = by_sbatch(1, 8, "mem-per-cpu")});
  CHECK_HAS(job.run(10min, {{1, 6}}).advice(),
            "--cpus-per-task 1. To keep enough memory, add --mem-per-cpu 7400M.");
  CHECK_TEXT(job.on_cores_of(1, {.figures = {.max_memory_per_processor = gibibyte}}).advice(), "");
}

TEST(a_job_that_ran_out_is_told_at_once_and_never_to_pass_its_partitions_limits) {
  MeteredJob job({.processors = 1,
                  .memory_bytes = 6 * gibibyte,
                  .time_limit = 1min,
                  .peak_memory_with_cache_bytes = 6 * gibibyte});
  job.activity.reason.code = reason::out_of_memory;
  job.ceilings = {8 * gibibyte, 1min};
  CHECK_HAS(job.advice(), "The kernel's peak was 6G. Ask for more, such as --mem 8G.");
  job.ceilings.memory_per_node = 6 * gibibyte;
  CHECK_HAS(job.advice(), "No node of its partition has more");
  job.activity.reason.code = reason::time_limit;
  CHECK_HAS(job.run(1min, {{1}}).advice(),
            "too-little-time: It ran out of its 1m00s. Its partition allows no more");
}

TEST(a_job_that_follows_its_advice_keeps_its_cores_and_is_not_advised_again) {
  CHECK(rc::check([] {
    const std::int64_t threads = *rc::gen::inRange(1, 3);
    const double busy = *rc::gen::inRange(0, 200) / 10.0;
    const auto run_as = [&](const JobSize& size) {
      const std::int64_t given = divided_up(size.processors(), threads) * threads;
      MeteredJob job({.processors = given, .form = by_sbatch(size.tasks, size.per_task)});
      return job.on_cores_of(threads)
          .run(10min, {{std::min(busy, static_cast<double>(given))}})
          .ended()
          .usage;
    };
    const JobSize first{.tasks = *rc::gen::inRange(1, 9), .per_task = *rc::gen::inRange(1, 9)};
    const JobSize advised = size_needed(run_as(first));
    RC_PRE(advised != first);
    RC_ASSERT(advised.processors() < first.processors());
    RC_ASSERT(static_cast<double>(advised.processors()) >= busy - 0.1001);
    RC_ASSERT(run_as(advised).waste == 0U);
  }));
}

TEST(a_counter_that_begins_again_with_each_step_is_not_taken_for_idleness) {
  const auto use_with = [](Duration step, bool names_its_counter) {
    JobMeter meter(run_start, {"n1"});
    for (Duration at = report_interval; at <= 1h; at += report_interval) {
      const JobSample sample{.processor_time = ProcessorTime{at % step},
                             .counts_from_start = true,
                             .counter_id = names_its_counter ? static_cast<Count>(1 + at / step) : 0};
      meter.add(0, &sample, {report_interval}, run_start + at, 0, false);
    }
    const Usage usage = meter.usage_of_job({.processors = 1, .wall_time = 1h});
    return std::pair(processor_efficiency(usage).value_or(1),
                     coverage_of(usage.processors_measured_for, usage).value_or(0));
  };
  CHECK(use_with(7400ms, false).second < 0.01 && use_with(9900ms, true).second < 0.01);
  for (const bool is_named : {false, true})
    CHECK(use_with(205s, is_named).first == 1 && use_with(205s, is_named).second > 0.75);
}

TEST(an_array_is_advised_for_its_most_demanding_element) {
  const auto advice_for = [](const std::vector<Load>& loads) {
    ArrayUse array({300s});
    for (const Load& load : loads)
      array.add(MeteredJob({.processors = 8, .memory_bytes = 10 * gibibyte, .chose_memory = true})
                    .run(10min, {load})
                    .ended());
    const JobUse use = std::move(array).of({});
    CHECK(use.elements.value().started == loads.size() &&
          use.elements.value().median.used_processors == loads[1].processors);
    std::string text;
    for (const Advice& advice : use.advice) text += advice.text;
    return text;
  };
  const std::string modest = advice_for({{1, 2}, {2, 0.5}, {3, 1}});
  CHECK_HAS(modest, "The most demanding element kept 3.0 of its 8 processors busy. Ask for --cpus 3.");
  CHECK_HAS(modest, "--mem 2500M");
  CHECK_TEXT(advice_for({{1, 9}, {2, 1}, {8, 1}}), "");
}
