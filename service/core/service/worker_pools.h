// The threads that serve requests. Each kind of work has its own pool, so that no kind waits behind another,
// and each caller has a share of each pool, so that no caller waits long behind another caller. A caller is
// an owner's key. Nothing here waits for a commit or for a job: those requests hold no thread.
#pragma once

#include <algorithm>

#include "common/ledger.h"
#include "common/threads.h"

namespace besd {

struct WorkerPools {
  // Of work that only computes, one caller may keep half of the processors busy.
  const size_t share = std::clamp(std::thread::hardware_concurrency() / 2, 1U, 4U);

  Ledger unread_replies;  // Bytes.
  Ledger long_polls;
  Ledger withdrawals;  // By activity, and not by caller.

  // Whatever can make a large reply waits while its caller has many unread bytes.
  const WorkerPool::HoldsBack has_much_unread = [this](const std::string& caller) {
    const bool is_memory_short = unread_replies.total() > 192 << 20;
    return unread_replies.of(caller) > (is_memory_short ? 1 << 20 : 32 << 20);
  };

  WorkerPool parsing{"parsing", 3 * share, share};                     // Large request bodies.
  WorkerPool listings{"listings", 4 * share, share, has_much_unread};  // Reading much of the store.
  WorkerPool replies{"replies", 3 * share, share};                     // The later chunks of long replies.
  // Submits, cancels and administration, around their commits.
  WorkerPool changes{"changes", 4 * share, share};
  WorkerPool sweeps{"sweeps", 2, 1};                  // Making the jobs of a parameter sweep.
  WorkerPool downloads{"downloads", 64, 4};           // Reading the later pieces of a job's open file.
  WorkerPool files{"files", 64, 4, has_much_unread};  // Waiting for bes-runner to read or write a job's file.
  WorkerPool renewals{"renewals", 1};                 // Of agents' certificates, which all take one lock.

  void stop() {
    for (WorkerPool* pool : {&parsing, &listings, &replies, &sweeps, &changes, &files, &downloads, &renewals})
      pool->stop();
  }
};

}  // namespace besd
