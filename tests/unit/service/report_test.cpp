// The sums and the calendar behind a report.
#include <rapidcheck.h>

#include "service/model/use/tally.h"
#include "tests/unit/support/unit.h"

namespace {

const Time monday = parse_time("2026-03-02T00:00:00Z").value();

Run hour_on_four_processors(Time start) {
  return {.started = start,
          .ended = start + 1h,
          .processors = 4,
          .usable_processors = 4,
          .gpus = 1,
          .memory_bytes = 1000,
          .allocated_time = 1h,
          .wait = 1min,
          .processor_time = Measured{Duration(2h).count(), 1h},
          .peak_memory = Measured{250, 1h}};
}

ReportRow row_for(const std::vector<Run>& runs, Period period) {
  Tally tally;
  for (const Run& run : runs) {
    if (overlaps(run, period)) tally.add(run, period);
  }
  return std::move(tally).row({8, 2}, period.length());
}

}  // namespace

TEST(a_run_that_crosses_a_boundary_is_split_and_waits_where_it_began) {
  const Run run = hour_on_four_processors(monday - 15min);
  const ReportRow before = row_for({run, hour_on_four_processors(monday)}, {monday - 1h, monday});
  CHECK(before.jobs == 1 && before.processors_allocated == 3600 && before.processors_used == 1800 &&
        before.gpus_allocated == 900);
  CHECK(before.capacity_share == 0.125 && before.memory_unused == 750 * 900 && before.median_wait == 60);
  const ReportRow after = row_for({run}, {monday, monday + 24h});
  CHECK(after.processors_allocated == 10800 && after.jobs == 1 && !after.gpus_used && !after.median_wait);
}

TEST(a_second_thread_is_not_unused_and_unknown_gpus_are_not_zero) {
  Run run = hour_on_four_processors(monday);
  run.usable_processors = 2;
  run.gpus.reset();
  const ReportRow row = row_for({run}, {monday, monday + 1h});
  CHECK(row.processors_unused == 0 && !row.gpus_allocated && row.jobs_with_unknown_gpus == 1U);
}

TEST(the_median_and_the_ninetieth_percentile_of_waits) {
  std::vector<Run> runs(10, hour_on_four_processors(monday));
  for (size_t index = 0; index < runs.size(); ++index) runs[index].wait = 1s * (10 - index);
  const ReportRow row = row_for(runs, {monday, monday + 1h});
  CHECK(row.median_wait == 5.5 && row.p90_wait == 9);
}

TEST(days_weeks_and_months_begin_on_the_callers_clock) {
  const std::string berlin = "+01:00,2026-03-29T01:00:00Z,+02:00";
  const Zone zone = Zone::parse(berlin);
  CHECK_TEXT(zone.text(), berlin);
  const Time last_evening = parse_time("2026-03-31T22:30:00Z").value();
  CHECK_TEXT(period_around(last_evening, CalendarStep::month, zone).name, "2026-04");
  CHECK_TEXT(period_around(last_evening, CalendarStep::month, Zone()).name, "2026-03");
  CHECK_TEXT(period_around(last_evening, CalendarStep::week, zone).name, "2026-03-30");
  CHECK(period_around(last_evening - 60h, CalendarStep::day, zone).period.length() == 23h);
  CHECK_HAS(error_of([] { Zone::parse("Europe/Berlin"); }), "+01:00");
}

TEST(the_periods_of_a_report_lose_no_time_and_count_none_twice) {
  CHECK(rc::check([] {
    const Zone zone = Zone::parse("-03:00,2026-03-08T03:00:00Z,-02:00,2026-04-05T02:00:00Z,-03:00");
    const Time start = monday + 1min * *rc::gen::inRange(0, 60'000);
    Run run = hour_on_four_processors(start);
    run.allocated_time = 1min * *rc::gen::inRange(1, 60'000);
    run.ended = start + run.allocated_time;
    double allocated = 0;
    for (const auto& part :
         cut_into({monday, monday + 100 * 24h}, static_cast<CalendarStep>(*rc::gen::inRange(0, 3)), zone))
      allocated += row_for({run}, part.period).processors_allocated.value_or(0);
    RC_ASSERT(std::abs(allocated - 4 * in_seconds(run.allocated_time)) < 0.1);
  }));
}

TEST(holes_are_what_no_period_covers) {
  const auto hours = [](int since, int until) { return Period{monday + 1h * since, monday + 1h * until}; };
  CHECK(holes_in(hours(0, 10), {hours(5, 6), hours(-1, 2), hours(1, 3), hours(11, 12)}) ==
        std::vector{hours(3, 5), hours(6, 10)});
}
