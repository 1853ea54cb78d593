#include "service/core/service/age_clock.h"

#include "tests/unit/support/unit.h"

namespace {

constexpr Duration day = 24h;
constexpr Duration month = 30 * day;

struct SetClock : Clock {
  Time wall() const override { return now; }
  SteadyTime steady() const override { return run; }
  void pass(Duration length) {
    now += length;
    run += length;
  }

  Time now = from_unix_seconds(1'800'000'000);
  SteadyTime run;
};

}  // namespace

TEST(a_jump_makes_nothing_old_until_that_much_time_has_really_passed) {
  const TemporaryFolder folder;
  SetClock clock;
  const Time ended = clock.now;
  AgeClock ages(clock, folder.path() / "clock", std::nullopt, month);
  CHECK(ages.cutoff(month) == ended - month);
  clock.now += 365 * day;
  CHECK(ages.cutoff(month) == ended - month);
  clock.pass(29 * day);
  CHECK(ages.cutoff(month) < ended && ages.cutoff(1h) == clock.now - 1h);

  AgeClock restarted(clock, folder.path() / "clock", clock.now, month);
  CHECK(restarted.cutoff(month) < ended);
  clock.pass(day);
  CHECK(restarted.cutoff(month) == clock.now - month);
}

TEST(what_was_dated_by_a_clock_that_was_behind_is_not_old_once_it_is_right) {
  const TemporaryFolder folder;
  SetClock clock;
  AgeClock ages(clock, folder.path() / "clock", std::nullopt, month);
  clock.now -= 365 * day;
  const Time ended = clock.now;
  CHECK(ages.cutoff(month) < ended);
  clock.now += 365 * day;
  CHECK(ages.cutoff(month) < ended);
}

TEST(with_no_file_the_time_since_the_stores_last_news_is_doubted) {
  const TemporaryFolder folder;
  const SetClock clock;
  const Time last = clock.now - 365 * day;
  CHECK(AgeClock(clock, folder.path() / "clock", last, month).cutoff(month) == last - month);
}
