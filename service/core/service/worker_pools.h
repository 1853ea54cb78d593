// The threads that serve requests. Each kind of work has its own, so that none waits behind another kind.
// Nothing here waits for a commit or for a job: those requests hold no thread.
#pragma once

#include "common/threads.h"

namespace besd {

struct WorkerPools {
  WorkerPool parsing{"parsing", 2};    // Large request bodies.
  WorkerPool listings{"listings", 3};  // Reading much of the store, and making long replies.
  WorkerPool changes{"changes", 4};    // Submits, cancels and administration, before and after their commits.
  WorkerPool files{"files", 32};       // Waiting for bes-runner to read or write a job's file.

  void stop() {
    for (WorkerPool* pool : {&parsing, &listings, &changes, &files}) pool->stop();
  }
};

}  // namespace besd
