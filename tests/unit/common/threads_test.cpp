#include "common/threads.h"

#include <atomic>
#include <latch>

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
