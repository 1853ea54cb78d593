#include "service/core/service/change_feed.h"

#include <semaphore>

#include "service/model/filter/activity_query.h"
#include "tests/unit/support/unit.h"

namespace {

struct Waiter {
  void wait_for(ChangeFeed& feed, const ActivityQuery& query, std::int64_t seen) {
    ChangeFeed::Interest interest{
        .gone = gone.get_token(),
        .deadline = steady_now() + 1h,
        .pace = ChangeFeed::Pace::at_once,
        .is_concerned = [query](const Activity& changed) { return query.may_match(changed); }};
    feed.subscribe({std::make_shared<const ChangeFeed::Interest>(std::move(interest)), seen,
                    [this] { woken.release(); }});
  }
  bool is_woken() { return woken.try_acquire_for(1min); }

  std::stop_source gone;
  std::binary_semaphore woken{0};
};

}  // namespace

TEST(a_change_wakes_only_the_waiters_that_it_concerns) {
  Waiter concerned;
  Waiter other;
  Waiter late;
  ChangeFeed feed(10);
  other.wait_for(feed, {.accounts = {"bob"}}, 10);
  concerned.wait_for(feed, {.accounts = {"ann"}}, 10);
  feed.publish({.id = 1, .change = 11, .account = "ann"});
  CHECK(concerned.is_woken());

  late.wait_for(feed, {.ids = {{1, 1}}}, 10);
  CHECK(late.is_woken());
  CHECK(!other.woken.try_acquire());
  other.gone.request_stop();
  CHECK(other.is_woken());
}
