#include "common/threads.h"

#include <atomic>
#include <latch>

#include "common/ledger.h"
#include "tests/unit/support/unit.h"

TEST(a_pool_runs_tasks_side_by_side_up_to_its_bound) {
  constexpr int bound = 3;
  std::latch all_running(bound);
  std::latch released(1);
  std::atomic<int> finished = 0;
  WorkerPool pool("test", bound);
  for (int i = 0; i < bound; ++i) {
    pool.post([&] {
      all_running.count_down();
      released.wait();
      ++finished;
    });
  }
  pool.post([&] { ++finished; });
  all_running.wait();
  const bool last_one_waited = pool.waiting() == 1 && finished == 0;
  released.count_down();
  pool.stop();
  CHECK(last_one_waited && finished == bound + 1);
}

TEST(callers_take_turns_and_none_has_more_than_its_share) {
  std::latch released(1);
  std::latch other_served(1);
  std::string order;
  WorkerPool pool("test", 2, 1);
  pool.post("ann", [&] { released.wait(); });
  for (int i = 0; i < 3; ++i) pool.post("ann", [&] { order += 'a'; });
  pool.post("bob", [&] { other_served.count_down(); });
  other_served.wait();
  CHECK(pool.waiting("ann") == 3);
  released.count_down();
  pool.stop();

  std::latch all_posted(1);
  WorkerPool single("test", 1);
  single.post([&] { all_posted.wait(); });
  for (const char caller : std::string("xxxyyz"))
    single.post({caller}, [&order, caller] { order += caller; });
  all_posted.count_down();
  single.stop();
  CHECK_TEXT(order, "aaaxyzxyx");
}

TEST(a_caller_that_is_held_back_goes_on_when_its_ledger_entry_is_gone) {
  const Ledger unread;
  Ledger::Entry entry = unread.add("ann", 5);
  CHECK(unread.add_within("ann", 1, 5) == nullptr && unread.total() == 5);
  std::latch ann_served(1);
  std::latch bob_served(1);
  WorkerPool pool("test", 1, 1, [&](const std::string& caller) { return unread.of(caller) > 0; });
  pool.post("ann", [&] { ann_served.count_down(); });
  pool.post("bob", [&] { bob_served.count_down(); });
  bob_served.wait();
  const bool ann_waited = pool.waiting("ann") == 1;
  entry = nullptr;
  ann_served.wait();
  CHECK(ann_waited);
}
