// From a job's samples to its figures, its series, its advice and its part of the totals.
#include <cmath>

#include <rapidcheck.h>

#include "service/model/activity/lifecycle.h"
#include "service/model/use/report.h"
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
  }

  MeteredJob& run(Duration length, const std::vector<Load>& loads, bool is_suspended = false) {
    for (const Duration end = ran_ + length; ran_ < end;) {
      ran_ += report_interval;
      for (size_t node = 0; node < loads.size(); ++node) report(node, loads[node], is_suspended);
    }
    return *this;
  }

  JobUse use() const {
    Activity now = activity;
    now.usage.wall_time = ran_;
    now.usage = meter.usage_of_job(now.usage);
    return use_of(now, &meter, 300s);
  }

  std::string advice() const {
    Strings all;
    for (const Advice& one : use().advice) all.push_back(one.code + ": " + one.text);
    return join(all, "\n");
  }

  Activity activity;
  JobMeter meter;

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

Usage usage_after(const Event& end) {
  Activity activity{.usage = {.processors = 4, .time_limit = 3h}};
  activity.phase = Phase::executing;
  activity.started = run_start;
  apply(activity, end);
  return activity.usage;
}

Run hour_on_four_processors(Time start) { return {start, start + 1h, 4, 1, 1h, MeasuredTime{2h, 1h}}; }

}  // namespace

TEST(one_busy_thread_on_four_processors_is_a_serial_program) {
  MeteredJob job({.processors = 4});
  CHECK_TEXT(job.run(290s, {{1}}).advice(), "");
  CHECK_HAS(job.run(10s, {{1}}).advice(), "serial-program: It kept one of its 4 processors busy");
  CHECK_HAS(job.advice(), "--cpus 1.");
  CHECK(job.use().figures.processor_efficiency == 0.25 && job.use().figures.processor_coverage == 1);
  job.activity.owner.kind = Owner::Kind::account;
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

TEST(a_run_that_crosses_a_boundary_is_split) {
  ReportRow before;
  ReportRow after;
  before.add(hour_on_four_processors(run_start - 15min), Time(), run_start);
  after.add(hour_on_four_processors(run_start - 15min), run_start, run_start + 24h);
  CHECK(before.processors_allocated == 3600 && before.processors_used == 1800 &&
        before.gpus_allocated == 900);
  CHECK(after.processors_allocated == 10800 && after.jobs == 1 && !after.gpus_used);
  before.add(hour_on_four_processors(run_start), Time(), run_start);
  CHECK(before.jobs == 1);
}
