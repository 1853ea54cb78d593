#include "service/core/engine/writer.h"

#include <semaphore>

#include "tests/unit/support/unit.h"

TEST(a_change_that_throws_is_kept_in_order_and_holds_up_no_other_subject) {
  const TemporaryFolder folder;
  Store store(folder.path() / "db");
  std::atomic<bool> is_broken = true;
  std::counting_semaphore<3> commits(0);
  std::string committed;
  const auto change = [&](char name) {
    return [&, name](Transaction& transaction) {
      if (name == 'a' && is_broken) throw std::runtime_error("out of luck");
      transaction.after_commit.emplace_back([&, name] {
        committed += name;
        commits.release();
      });
    };
  };
  Writer writer(store.writer());
  writer.write_eventually("job 1", change('a'));
  writer.write_eventually("job 1", change('b'));
  writer.write_eventually("job 2", change('c'));
  writer.start();
  CHECK(commits.try_acquire_for(1min));
  CHECK_TEXT(committed, "c");

  is_broken = false;
  CHECK(commits.try_acquire_for(1min) && commits.try_acquire_for(1min));
  CHECK_TEXT(committed, "cab");
}
