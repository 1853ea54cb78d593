#include "service/execution/batch/submit_queue.h"

#include <fmt/ranges.h>

#include "tests/unit/support/unit.h"

namespace {

Job queued_job(ActivityId id, const std::string& account, const std::string& project = "") {
  return {.activity = {.id = id, .account = account, .project = project}};
}

// Takes the next turn, and ends it.
std::string turn_at(SubmitQueue& queue, Duration at) {
  const auto batch = queue.next(SteadyTime(at));
  if (!batch) return "nothing";
  queue.finished(batch->account);
  return fmt::format("{}", fmt::join(batch->items, ","));
}

}  // namespace

TEST(a_submit_limit_closes_one_lane_for_a_while) {
  SubmitQueue queue;
  const Job limited = queued_job(1, "ann", "small");
  for (const Job& job : {limited, queued_job(2, "ann", "small"), queued_job(3, "ann", "large")})
    queue.add(job);
  queue.note_limit(limited, "the limit", SteadyTime(5s));
  queue.add(queued_job(4, "ann", "small"));
  queue.remove(2);
  CHECK_TEXT(queue.obstacle_for(limited), "the limit");
  CHECK_TEXT(queue.obstacle_for(queued_job(3, "ann", "large")), "");
  CHECK_TEXT(turn_at(queue, 1s), "3");
  CHECK_TEXT(turn_at(queue, 4s), "nothing");
  CHECK_TEXT(turn_at(queue, 5s), "1,4");
}

TEST(scarce_room_goes_to_each_account_in_turn) {
  SubmitQueue queue;
  for (const ActivityId id : {1, 2, 3}) queue.add(queued_job(id, "ann"));
  for (const ActivityId id : {4, 5}) queue.add(queued_job(id, "bob"));
  queue.note_full_queue(queued_job(1, "ann"), "full", SteadyTime(5s));
  queue.note_full_queue(queued_job(4, "bob"), "full", SteadyTime(9s));
  CHECK_TEXT(turn_at(queue, 4s), "nothing");
  CHECK_TEXT(turn_at(queue, 5s), "1");
  queue.note_success(queued_job(1, "ann"));
  CHECK_TEXT(turn_at(queue, 5s), "4");
  CHECK_TEXT(turn_at(queue, 5s), "2");
}

TEST(an_account_that_alone_finds_the_queue_full_soon_holds_up_nobody) {
  SubmitQueue queue;
  const Job refused = queued_job(1, "ann");
  queue.add(refused);
  for (ActivityId id = 2; id <= 100; ++id) queue.add(queued_job(id, "bob"));
  size_t taken = 0;
  for (SteadyTime now(0s); now < SteadyTime(30s); now += 100ms) {
    const auto batch = queue.next(now);
    if (!batch) continue;
    queue.finished(batch->account);
    if (batch->account == "ann") {
      queue.add(refused);
      queue.note_full_queue(refused, "full", now + 5s);
    } else {
      taken += batch->items.size();
      queue.note_success(queued_job(2, "bob"));
    }
  }
  CHECK(taken == 99);
}

TEST(a_job_that_backs_off_lets_the_others_pass) {
  SubmitQueue queue;
  queue.add(queued_job(1, "ann"), SteadyTime(3s));
  queue.add(queued_job(2, "ann"));
  CHECK_TEXT(turn_at(queue, 1s), "2");
  CHECK_TEXT(turn_at(queue, 3s), "1");
}

TEST(no_batch_passes_another_while_a_singleton_waits) {
  SubmitQueue queue;
  for (ActivityId id = 1; id <= 200; ++id) queue.add(queued_job(id, "ann"));
  Job singleton = queued_job(201, "ann");
  singleton.spec.waits_for_namesakes = true;
  singleton.spec = singleton.spec.outline();
  queue.add(singleton);
  queue.note_success(singleton);
  CHECK(queue.next(SteadyTime()).has_value());
  CHECK(!queue.next(SteadyTime(1min)));
  queue.remove(201);
  CHECK(queue.next(SteadyTime()).has_value());
}
