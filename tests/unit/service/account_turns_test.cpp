#include "service/execution/batch/account_turns.h"

#include <fmt/ranges.h>

#include "tests/unit/support/unit.h"

namespace {

std::string next_of(AccountTurns<int>& turns, Duration at) {
  const auto batch = turns.next(SteadyTime(at));
  if (!batch) return "nothing";
  return fmt::format("{} {}", batch->account, fmt::join(batch->items, ","));
}

}  // namespace

TEST(accounts_take_turns_and_one_that_is_stuck_holds_up_no_other) {
  AccountTurns<int> turns(2, 4);
  for (int item = 1; item <= 7; ++item) turns.add("ann", item);
  turns.add("bob", 8);
  CHECK_TEXT(next_of(turns, 0s), "ann 1,2");
  CHECK_TEXT(next_of(turns, 0s), "bob 8");
  CHECK_TEXT(next_of(turns, 0s), "nothing");
  // One more batch may pass a stuck one, and then the account has had its share.
  CHECK_TEXT(next_of(turns, 2s), "ann 3,4");
  CHECK_TEXT(next_of(turns, 9s), "nothing");
  turns.add("cy", 9);
  CHECK_TEXT(next_of(turns, 9s), "cy 9");
  turns.add("di", 10);
  CHECK_TEXT(next_of(turns, 9s), "nothing");
  turns.finished("bob");
  CHECK_TEXT(next_of(turns, 9s), "di 10");
}

TEST(stuck_accounts_leave_half_the_places_to_others) {
  AccountTurns<int> turns(1, 4);
  for (const char* account : {"ann", "bob", "cy"}) {
    turns.add(account, 1);
    turns.add(account, 2);
    CHECK(turns.next(SteadyTime(0s)).has_value());
  }
  CHECK_TEXT(next_of(turns, 9s), "nothing");
  turns.add("di", 3);
  CHECK_TEXT(next_of(turns, 9s), "di 3");
}

TEST(a_paused_account_keeps_its_work) {
  AccountTurns<int> turns(2, 4);
  turns.add("ann", 1);
  turns.pause("ann", SteadyTime(5s));
  CHECK_TEXT(next_of(turns, 4s), "nothing");
  CHECK_TEXT(next_of(turns, 5s), "ann 1");
}

TEST(a_long_backlog_overlaps_only_while_allowed_and_leaves_places_for_others) {
  AccountTurns<int> turns(1, 8);
  for (int item = 1; item <= 20; ++item) turns.add("ann", item);
  CHECK_TEXT(next_of(turns, 0s), "ann 1");
  CHECK_TEXT(next_of(turns, 0s), "nothing");
  turns.allow_overlap("ann", true);
  for (const char* expected : {"ann 2", "ann 3", "ann 4", "nothing"})
    CHECK_TEXT(next_of(turns, 0s), expected);
  turns.add("bob", 21);
  CHECK_TEXT(next_of(turns, 0s), "bob 21");
  turns.allow_overlap("ann", false);
  for (const char* account : {"bob", "ann", "ann"}) turns.finished(account);
  CHECK_TEXT(next_of(turns, 0s), "nothing");
}

TEST(a_short_backlog_stays_in_order) {
  AccountTurns<int> turns(2, 8);
  turns.allow_overlap("ann", true);
  for (int item = 1; item <= 9; ++item) turns.add("ann", item);
  CHECK_TEXT(next_of(turns, 0s), "ann 1,2");
  CHECK_TEXT(next_of(turns, 0s), "nothing");
}
